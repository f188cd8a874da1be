/*
 * inputs.c
 *	  The values that atoms offer to expressions.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "language/inputs.h"
#include "language/source.h"

static bool
same_input(const Input *a, const Input *b)
{
	if (a->atom != b->atom || (a->column == NULL) != (b->column == NULL))
		return false;
	return a->column != NULL ? strcmp(a->column, b->column) == 0 : a->index == b->index;
}

static int
input_number(RulePlan *plan, const Input *input)
{
	ListCell *cell;

	foreach(cell, plan->inputs)
		if (same_input(lfirst(cell), input))
			return foreach_current_index(cell) + 1;

	plan->inputs =
		lappend(plan->inputs, memcpy(palloc(sizeof(Input)), input, sizeof(Input)));
	return list_length(plan->inputs);
}

Param *
input_param(RulePlan *plan, Input input, int32 typmod, Oid collation, int location)
{
	Param *param = makeNode(Param);

	param->paramkind = PARAM_EXTERN;
	param->paramid = input_number(plan, &input);
	param->paramtype = input.type;
	param->paramtypmod = typmod;
	param->paramcollid = collation;
	param->location = location;
	return param;
}

static TupleDesc
atom_descriptor(const Atom *atom)
{
	if (atom->kind == ATOM_LOOKUP)
		return ExecCleanTypeFromTL(atom->lookup->targetList);

	Relation relation = relation_open(atom->table->relid, NoLock);
	TupleDesc descriptor = CreateTupleDescCopy(RelationGetDescr(relation));

	relation_close(relation, NoLock);
	return descriptor;
}

static Node *
attribute_param(RulePlan *plan, int atom, Form_pg_attribute attribute, int location)
{
	Input input = {.atom = atom, .type = attribute->atttypid};

	if (plan->atoms[atom].kind == ATOM_LOOKUP)
		input.index = attribute->attnum - 1;
	else
		input.column = pstrdup(NameStr(attribute->attname));
	return (Node *) input_param(plan, input, attribute->atttypmod,
								attribute->attcollation, location);
}

static Node *
edge_param(RulePlan *plan, int atom, Edge edge, int location)
{
	Input input = {.atom = atom, .index = edge, .type = TIMESTAMPTZOID};

	return (Node *) input_param(plan, input, -1, InvalidOid, location);
}

/* Returns NULL if the atom has no such column. */
Node *
input_column(RulePlan *plan, int atom, const char *name, int location)
{
	const Atom *source = &plan->atoms[atom];

	if (source->kind != ATOM_LOOKUP && strcmp(name, "at") == 0)
		return edge_param(plan, atom, EDGE_AT, location);
	if (source->kind != ATOM_LOOKUP && strcmp(name, "since") == 0)
		return edge_param(plan, atom, EDGE_SINCE, location);

	TupleDesc descriptor = atom_descriptor(source);
	Node *found = NULL;

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		if (attribute->attisdropped || namestrcmp(&attribute->attname, name) != 0)
			continue;
		if (found != NULL)
			source_error(plan->text, location, ERRCODE_AMBIGUOUS_COLUMN,
						 errmsg("lookup \"%s\" has more than one column \"%s\"",
								source->label, name),
						 errhint("Name them apart with AS."));
		found = attribute_param(plan, atom, attribute, location);
	}
	FreeTupleDesc(descriptor);
	return found;
}

/*
 * An anonymous record, not the table's row type, so that the rule goes on
 * working when the table gains a column.
 */
Node *
input_whole_row(RulePlan *plan, int atom, int location)
{
	TupleDesc descriptor = atom_descriptor(&plan->atoms[atom]);
	RowExpr *row = makeNode(RowExpr);

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		if (attribute->attisdropped)
			continue;
		row->args = lappend(row->args, attribute_param(plan, atom, attribute, location));
		row->colnames = lappend(row->colnames, makeString(NameStr(attribute->attname)));
	}
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = location;
	return (Node *) row;
}

/* For hints. */
char *
input_column_list(const Atom *atom)
{
	TupleDesc descriptor = atom_descriptor(atom);
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		if (!attribute->attisdropped)
			appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "",
							 quote_identifier(NameStr(attribute->attname)));
	}
	return list.data;
}

/* The input that an expression consists of, or NULL if it computes anything. */
const Input *
plan_bare_input(const RulePlan *plan, const Expr *expr)
{
	while (IsA(expr, RelabelType))
		expr = ((const RelabelType *) expr)->arg;
	return IsA(expr, Param) ? plan_input(plan, (const Param *) expr) : NULL;
}

typedef struct AtomSearch
{
	const RulePlan *plan;
	AtomSet found;
} AtomSearch;

static bool
find_atoms(Node *node, AtomSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN)
		search->found |= ATOM_BIT(plan_input(search->plan, (Param *) node)->atom);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_atoms, search, 0);
	return expression_tree_walker(node, find_atoms, search);
}

AtomSet
plan_atoms_of(const RulePlan *plan, const void *expr)
{
	AtomSearch search = {plan, 0};

	(void) find_atoms((Node *) expr, &search);
	return search.found;
}
