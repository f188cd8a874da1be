/*
 * probes.c
 *	  Choosing join orders and hash keys.
 *
 * Events arrive in any order, so each positive atom has a join order of its
 * own, for when its event is the last to come.  There are no statistics to go
 * by: the next atom is the one with the most equalities to those before it.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "common/datums.h"
#include "language/probes.h"

/* Returns NULL unless the condition equates the atom with others alone. */
static KeyPart *
as_key_part(const RulePlan *plan, const Condition *condition, int atom)
{
	OpExpr *call = (OpExpr *) condition->expr;
	Oid hashes[2];

	if (!is_opclause(call) || list_length(call->args) != 2 ||
		!op_hashjoinable(call->opno, exprType(get_leftop(call))) ||
		!op_strict(call->opno) ||
		!get_op_hash_functions(call->opno, &hashes[0], &hashes[1]))
		return NULL;

	for (int side = 0; side < 2; side++)
	{
		KeyPart part = {condition,
						list_nth(call->args, side),
						list_nth(call->args, !side),
						hashes[side],
						hashes[!side],
						call->inputcollid};

		if (plan_atoms_of(plan, part.stored) == ATOM_BIT(atom) &&
			(plan_atoms_of(plan, part.sought) & ATOM_BIT(atom)) == 0)
			return copy_of(part);
	}
	return NULL;
}

static bool
is_keyed_by(const List *key, const Expr *stored)
{
	ListCell *cell;

	foreach(cell, key)
		if (equal(((KeyPart *) lfirst(cell))->stored, stored))
			return true;
	return false;
}

static Probe *
make_probe(const RulePlan *plan, int atom, List *conditions)
{
	Probe *probe = palloc0(sizeof(Probe));
	ListCell *cell;

	probe->atom = atom;
	probe->conditions = conditions;
	foreach(cell, conditions)
	{
		KeyPart *part = as_key_part(plan, lfirst(cell), atom);

		if (part != NULL && !is_keyed_by(probe->key, part->stored))
			probe->key = lappend(probe->key, part);
	}
	return probe;
}

/* The conditions that can be tested once the atom joins those bound. */
static List *
newly_testable(const List *conditions, int atom, AtomSet bound)
{
	List *testable = NIL;
	ListCell *cell;

	foreach(cell, conditions)
	{
		Condition *condition = lfirst(cell);

		if ((condition->atoms & ~bound) == ATOM_BIT(atom))
			testable = lappend(testable, condition);
	}
	return testable;
}

/* Counts only what is cheap to see, since this runs for each pair of atoms. */
static int
count_equalities(const List *conditions, int atom, AtomSet bound)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, conditions)
	{
		const Condition *condition = lfirst(cell);

		if ((condition->atoms & ~bound) == ATOM_BIT(atom) &&
			condition->comparison != NULL &&
			condition->comparison->orderings == ORDER_EQUAL)
			count++;
	}
	return count;
}

static int
choose_next(const RulePlan *plan, const List *conditions, AtomSet bound)
{
	int best = -1;
	int best_count = -1;

	foreach_atom(atom, plan, plan->positives & ~bound)
	{
		int count = count_equalities(conditions, atom, bound);

		if (count > best_count)
		{
			best = atom;
			best_count = count;
		}
	}
	return best;
}

static AtomSet
atoms_of_same_table(const RulePlan *plan, int atom, AtomSet among)
{
	AtomSet same = 0;

	foreach_atom(other, plan, among)
		if (plan->atoms[other].table->id == plan->atoms[atom].table->id)
			same |= ATOM_BIT(other);
	return same;
}

/* The conditions are those over two or more positive atoms. */
List *
probes_for_join(const RulePlan *plan, const Distances *distances, int first,
				const List *conditions)
{
	List *probes = NIL;
	AtomSet bound = ATOM_BIT(first);

	for (int atom; (atom = choose_next(plan, conditions, bound)) >= 0;
		 bound |= ATOM_BIT(atom))
	{
		Probe *probe = make_probe(plan, atom, newly_testable(conditions, atom, bound));

		probe->bounds = temporal_bounds(plan, distances, atom, bound);
		probe->distinct = atoms_of_same_table(plan, atom, bound);
		probes = lappend(probes, probe);
	}
	return probes;
}

/* For a NOT or a COLLECT, which is probed when the positive atoms are bound. */
Probe *
probe_for_window(const RulePlan *plan, int atom, List *conditions)
{
	Probe *probe = make_probe(plan, atom, conditions);

	probe->bounds = plan->atoms[atom].window;
	probe->distinct = atoms_of_same_table(plan, atom, plan->atoms[atom].excluded);
	return probe;
}
