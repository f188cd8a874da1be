/*
 * conclude.c
 *	  Deciding a match whose positive atoms are bound and whose windows are shut.
 *
 * Lookups and NOTs run in the order written, then WHERE, then the COLLECTs and
 * HAVING.  If any of them fails the match is skipped: an absence that could not
 * be checked is not an absence.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "engine/rule.h"

static bool
is_absent(Rule *rule, Search *search)
{
	Candidates candidates;

	if (search_begin(search, rule, &candidates) == VERDICT_FAILED)
		return false;
	for (const Entry *entry = candidates.entries.first; entry < candidates.entries.end;
		 entry++)
		if (search_bind(search, rule, &candidates, entry->event) != VERDICT_NO)
			return false;
	return true;
}

static bool
collect(Rule *rule, AtomState *atom)
{
	Search *search = atom->searches;
	Candidates candidates;

	if (search_begin(search, rule, &candidates) == VERDICT_FAILED)
		return false;
	atom->collected = candidates.entries;
	if (search->takes_all && !atom_is_doubtful(atom))
		return true;

	Entries all = candidates.entries;
	Entry *next = palloc_extended((all.end - all.first) * sizeof(Entry), MCXT_ALLOC_HUGE);

	atom->collected.first = next;
	for (const Entry *entry = all.first; entry < all.end; entry++)
	{
		Verdict verdict = search_bind(search, rule, &candidates, entry->event);

		if (verdict == VERDICT_FAILED)
			return false;
		if (verdict == VERDICT_YES)
			*next++ = *entry;
	}
	atom->collected.end = next;
	return true;
}

static void
publish(Rule *rule)
{
	const RulePlan *plan = rule->plan;
	Match match = {.at = DT_NOBEGIN, .since = DT_NOEND};

	foreach_atom(atom, plan, plan->positives)
		match_include(&match, rule->bound[atom]);
	foreach_atom(atom, plan, plan->waiting)
		match.at = Max(match.at, rule_time_of(rule, plan->atoms[atom].end));
	rule->engine->sink->match(rule->engine->sink, rule, &match);
}

static void
finish(Rule *rule)
{
	if (predicate_test(&rule->where, rule, rule->bound) != VERDICT_YES)
		return;
	rule->bound[AGGREGATES] = rule->aggregates;
	foreach_atom(index, rule->plan, rule->plan->waiting)
	{
		AtomState *atom = &rule->atoms[index];

		if (atom->aggregator != NULL &&
			!(collect(rule, atom) && aggregator_run(atom->aggregator, atom->collected)))
			return;
	}
	if (predicate_test(&rule->having, rule, rule->bound) == VERDICT_YES)
		publish(rule);
}

typedef struct Lookup
{
	AtomState *atom;
	List *rows;
} Lookup;

static void
run_lookup(void *argument)
{
	Lookup *lookup = argument;

	lookup->rows = formula_rows(lookup->atom->rule, &lookup->atom->lookup);
}

static void conclude_from(Rule *rule, int first);

static void
conclude_for_each_row(Rule *rule, AtomState *atom)
{
	Lookup lookup = {atom, NIL};
	ListCell *cell;

	if (!rule_run(rule, run_lookup, &lookup, rule->plan->positives) || lookup.rows == NIL)
		return;

	MemoryContext each_row = AllocSetContextCreate(
		CurrentMemoryContext, "deal lookup row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(each_row);

	foreach(cell, lookup.rows)
	{
		rule->bound[atom->index] = lfirst(cell);
		conclude_from(rule, atom->index + 1);
		MemoryContextReset(each_row);
	}
	MemoryContextSwitchTo(previous);
}

static void
conclude_from(Rule *rule, int first)
{
	for (int index = first; index < rule->plan->nquery; index++)
	{
		AtomKind kind = rule->plan->atoms[index].kind;

		if (kind == ATOM_NOT && !is_absent(rule, rule->atoms[index].searches))
			return;
		if (kind == ATOM_LOOKUP)
		{
			conclude_for_each_row(rule, &rule->atoms[index]);
			return;
		}
	}
	finish(rule);
}

void
rule_conclude(Rule *rule)
{
	Engine *engine = rule->engine;

	if (engine->is_muted)
		return;

	MemoryContext previous = MemoryContextSwitchTo(engine->match_memory);

	conclude_from(rule, 0);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(engine->match_memory);
}
