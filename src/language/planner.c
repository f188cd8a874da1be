/*
 * planner.c
 *	  From a rule's text to its plan.
 *
 * Each condition is tested at the earliest point at which it can be: on one
 * event as it arrives, while joining, or on the complete match.  Where it was
 * written makes no difference, except that a filter must be repeatable:
 * recovery runs filters and joins again, and must arrive at the same state.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"

#include "language/access.h"
#include "language/conditions.h"
#include "language/head.h"
#include "language/inference.h"
#include "language/probes.h"
#include "language/scope.h"
#include "language/source.h"

static List *
analyze_filter(RulePlan *plan, int atom, Node *raw)
{
	if (raw == NULL)
		return NIL;

	Expr *filter = scope_filter(plan, atom, raw);
	Node *unrepeatable = find_unrepeatable(plan, filter);

	if (unrepeatable != NULL)
		source_error(plan->text, exprLocation(unrepeatable),
					 ERRCODE_INVALID_OBJECT_DEFINITION,
					 errmsg("a filter must give the same answer every time"),
					 errhint("Subqueries, the clock and functions that are not IMMUTABLE "
							 "belong in WHERE or in a lookup."));
	return conditions_split(plan, filter);
}

/* Returns the conditions of the atom's filter. */
static List *
add_atom(RulePlan *plan, const AtomSyntax *syntax, const Vocabulary *vocabulary)
{
	int index = plan->natoms++;
	Atom *atom = &plan->atoms[index];

	if (syntax->label.name != NULL &&
		scope_find_label(plan, syntax->label.name, index) >= 0)
		source_error(plan->text, syntax->label.location, ERRCODE_DUPLICATE_ALIAS,
					 errmsg("label \"%s\" is defined more than once", syntax->label.name),
					 errhint("Give each atom a label of its own."));
	atom->kind = syntax->kind;
	atom->label = syntax->label.name;
	atom->location = syntax->location;
	if (atom->kind == ATOM_LOOKUP)
	{
		atom->lookup = scope_lookup(plan, index, syntax->lookup);
		return NIL;
	}

	atom->table = access_event_table(plan, syntax->table, vocabulary);
	access_check_source(plan, atom->table->relid, syntax->table->location);
	if (atom->kind == ATOM_EVENT)
		plan->positives |= ATOM_BIT(index);
	else
		plan->waiting |= ATOM_BIT(index);
	return analyze_filter(plan, index, syntax->filter);
}

static void
place_window_conditions(RulePlan *plan, int index, const List *conditions)
{
	Atom *atom = &plan->atoms[index];
	List *correlated = NIL;
	ListCell *cell;

	foreach(cell, conditions)
	{
		Condition *condition = lfirst(cell);

		if ((condition->atoms & ~ATOM_BIT(index)) == 0)
			atom->filter = lappend(atom->filter, condition);
		else
			correlated = lappend(correlated, condition);
	}
	atom->probe = probe_for_window(plan, index, correlated);
}

/* Returns those that need no complete match. */
static List *
place_late_conditions(RulePlan *plan, const List *conditions)
{
	List *early = NIL;
	ListCell *cell;

	foreach(cell, conditions)
	{
		Condition *condition = lfirst(cell);

		if (condition->atoms == 0 || (condition->atoms & ~plan->positives) != 0 ||
			find_unrepeatable(plan, condition->expr) != NULL)
			plan->where = lappend(plan->where, condition);
		else
			early = lappend(early, condition);
	}
	return early;
}

/* Returns those that join atoms. */
static List *
place_filters(RulePlan *plan, const List *conditions)
{
	List *joining = NIL;
	ListCell *cell;

	foreach(cell, conditions)
	{
		Condition *condition = lfirst(cell);
		Atom *first = &plan->atoms[pg_rightmost_one_pos64(condition->atoms)];

		if (pg_popcount64(condition->atoms) == 1)
			first->filter = lappend(first->filter, condition);
		else
			joining = lappend(joining, condition);
	}
	return joining;
}

static void
plan_joins(RulePlan *plan, List *conditions)
{
	Distances *distances = temporal_check(plan);

	conditions = place_late_conditions(plan, conditions);
	conditions = place_filters(plan, conditions_complete(plan, conditions));
	foreach_atom(atom, plan, plan->positives)
		plan->atoms[atom].joins = probes_for_join(plan, distances, atom, conditions);
	pfree(distances);
}

static void
plan_query(RulePlan *plan, const QuerySyntax *query, const Vocabulary *vocabulary)
{
	List *filters[MAX_ATOMS] = {0};
	List *conditions = NIL;
	ListCell *cell;

	plan->atoms = palloc0(list_length(query->atoms) * sizeof(Atom));
	plan->all_within = query->all_within;
	foreach(cell, query->atoms)
		filters[foreach_current_index(cell)] = add_atom(plan, lfirst(cell), vocabulary);
	if (plan->positives == 0)
		source_error(plan->text, plan->atoms[0].location,
					 ERRCODE_INVALID_OBJECT_DEFINITION,
					 errmsg("no event can start this rule"),
					 errhint("Add an atom such as r: reading."));
	foreach(cell, query->atoms)
		temporal_add_window(plan, foreach_current_index(cell),
							&((AtomSyntax *) lfirst(cell))->window);

	foreach_atom(atom, plan, plan->waiting)
		place_window_conditions(plan, atom, filters[atom]);
	foreach_atom(atom, plan, plan->positives)
		conditions = list_concat(conditions, filters[atom]);
	if (query->where != NULL)
		conditions = list_concat(conditions,
								 conditions_split(plan, scope_where(plan, query->where)));
	plan_joins(plan, conditions);

	if (query->having != NULL)
		plan->having = conditions_split(plan, scope_having(plan, query->having));
}

/* Names are resolved, and privileges checked, as the current user. */
RulePlan *
plan_rule(const char *text, const Vocabulary *vocabulary)
{
	RulePlan *plan = palloc0(sizeof(RulePlan));
	ErrorContextCallback callback;

	plan->text = pstrdup(text);
	source_begin(&callback, plan->text);

	RuleSyntax *syntax = parse_rule(plan->text);

	plan_query(plan, &syntax->query, vocabulary);
	head_plan(plan, syntax, vocabulary);
	source_end(&callback);
	return plan;
}

/* The ids of the event tables that a rule reads. */
List *
plan_sources(const RulePlan *plan)
{
	List *sources = NIL;

	foreach_atom(atom, plan, plan->positives | plan->waiting)
		sources = list_append_unique_int(sources, plan->atoms[atom].table->id);
	return sources;
}
