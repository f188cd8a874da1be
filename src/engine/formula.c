/*
 * formula.c
 *	  Evaluating a rule's expressions and lookups with PostgreSQL's executor.
 *
 * Formulas are prepared on first use and thrown away with the guard's epoch, at
 * the latest when the transaction ends.  That is what keeps them abreast of
 * replaced functions, new indexes and changed privileges.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "engine/rule.h"

static ParamExternData *
fetch_parameter(ParamListInfo parameters, int number, bool is_speculative,
				ParamExternData *parameter)
{
	Rule *rule = parameters->paramFetchArg;
	Operand operand = rule->operands[number - 1];
	const Event *event = rule->bound[operand.atom];

	parameter->value = event->values[operand.slot];
	parameter->isnull = event_nulls(event)[operand.slot];
	parameter->pflags = 0;
	parameter->ptype = ((Input *) list_nth(rule->plan->inputs, number - 1))->type;
	return parameter;
}

/* Parameters that read from whatever events the rule has bound at the time. */
ParamListInfo
formula_parameters(Rule *rule)
{
	ParamListInfo parameters = makeParamList(0);

	parameters->paramFetch = fetch_parameter;
	parameters->paramFetchArg = rule;
	parameters->numParams = list_length(rule->plan->inputs);
	return parameters;
}

typedef struct RuleCall
{
	Rule *rule;
	GuardedFunction function;
	void *argument;
} RuleCall;

static void
call_for_rule(void *argument)
{
	RuleCall *call = argument;
	Rule *rule = call->rule;

	if (rule->epoch != guard_epoch)
	{
		plan_check_access(rule->plan);

		MemoryContext previous = MemoryContextSwitchTo(guard_memory);

		rule->evaluation = CreateStandaloneExprContext();
		rule->evaluation->ecxt_param_list_info = rule->parameters;
		MemoryContextSwitchTo(previous);
		rule->epoch = guard_epoch;
	}
	call->function(call->argument);
}

/*
 * Calls a function as the rule's owner.  If it fails, reports the error with
 * the events bound to the culprit atoms, and returns false.
 */
bool
rule_run(Rule *rule, GuardedFunction function, void *argument, AtomSet culprits)
{
	RuleCall call = {rule, function, argument};
	ErrorData *error = guard_call(rule->persona, call_for_rule, &call);

	if (error != NULL && !rule->engine->is_muted)
		rule->engine->sink->failure(rule->engine->sink, rule, error, culprits);
	return error == NULL;
}

/* The same, for a function whose allocations are not needed afterwards. */
bool
rule_run_briefly(Rule *rule, GuardedFunction function, void *argument, AtomSet culprits)
{
	MemoryContext previous = MemoryContextSwitchTo(rule->engine->brief_memory);
	bool has_succeeded = rule_run(rule, function, argument, culprits);

	MemoryContextSwitchTo(previous);
	MemoryContextReset(rule->engine->brief_memory);
	return has_succeeded;
}

static Query *
select_expression(Node *expr)
{
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->hasSubLinks = true;
	query->jointree = makeFromExpr(NIL, NULL);
	query->targetList = list_make1(makeTargetEntry((Expr *) expr, 1, NULL, false));
	return query;
}

static void
prepare_query(Rule *rule, Formula *formula, Query *query)
{
	AcquireRewriteLocks(query, true, false);
	query = linitial_node(Query, QueryRewrite(query));
	formula->may_write = contain_volatile_functions((Node *) query);
	formula->statement = pg_plan_query(query, rule->plan->text, 0, NULL);
}

static void
prepare(Rule *rule, Formula *formula)
{
	MemoryContext previous = MemoryContextSwitchTo(guard_memory);
	Node *source = copyObjectImpl(formula->source);

	if (IsA(source, Query))
		prepare_query(rule, formula, (Query *) source);
	else if (checkExprHasSubLink(source))
		prepare_query(rule, formula, select_expression(source));
	else
	{
		formula->may_write = contain_volatile_functions(source);
		formula->state = ExecInitExpr(expression_planner((Expr *) source), NULL);
	}
	formula->epoch = guard_epoch;
	MemoryContextSwitchTo(previous);
}

static void
begin_evaluation(Rule *rule, Formula *formula)
{
	if (formula->epoch != guard_epoch)
		prepare(rule, formula);
	if (formula->may_write)
		guard_keep_effects();
}

typedef struct RowCollector
{
	DestReceiver receiver;
	MemoryContext memory;
	List *rows;
} RowCollector;

static bool
collect_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	RowCollector *collector = (RowCollector *) receiver;
	TupleDesc descriptor = slot->tts_tupleDescriptor;

	slot_getallattrs(slot);

	MemoryContext previous = MemoryContextSwitchTo(collector->memory);
	Event *row = event_create(descriptor->natts);

	for (int i = 0; i < descriptor->natts; i++)
		event_set(row, i, slot->tts_values[i], slot->tts_isnull[i],
				  TupleDescAttr(descriptor, i));
	collector->rows = lappend(collector->rows, row);
	MemoryContextSwitchTo(previous);
	return true;
}

/* Runs a query; returns a list of Event, in the current memory context. */
List *
formula_rows(Rule *rule, Formula *formula)
{
	RowCollector collector = {*None_Receiver, CurrentMemoryContext, NIL};

	begin_evaluation(rule, formula);
	collector.receiver.receiveSlot = collect_row;

	QueryDesc *query =
		CreateQueryDesc(formula->statement, rule->plan->text, GetActiveSnapshot(),
						InvalidSnapshot, &collector.receiver, rule->parameters, NULL, 0);

	ExecutorStart(query, 0);
	ExecutorRunAll(query);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	return collector.rows;
}

/* The result is valid until the formula runs again or the current context ends. */
Datum
formula_evaluate(Rule *rule, Formula *formula, bool *is_null)
{
	begin_evaluation(rule, formula);
	if (formula->state != NULL)
	{
		rule->evaluation->ecxt_per_tuple_memory = CurrentMemoryContext;
		return ExecEvalExpr(formula->state, rule->evaluation, is_null);
	}

	const Event *row = linitial(formula_rows(rule, formula));

	*is_null = event_nulls(row)[0];
	return row->values[0];
}
