/*
 * ledger.c
 *	  Making durable what rules do.
 *
 * Rows wait in memory and are inserted many at a time, all in the transaction
 * of the cycle.  Waiting also keeps them out of the guard's subtransaction,
 * which the next error in a rule would roll back.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "engine/stamped.h"
#include "reaction/ledger.h"

#define MAX_WAITING_BYTES (4 * 1024 * 1024)

typedef struct DerivedTuple
{
	Reaction *reaction;
	Match span;
	HeapTuple tuple;
} DerivedTuple;

/* The ledger lives in the current memory context. */
Ledger *
ledger_create(void)
{
	Ledger *ledger = palloc0(sizeof(Ledger));

	batch_init(&ledger->derived);
	ledger->memory = AllocSetContextCreate(CurrentMemoryContext, "deal ledger",
										   ALLOCSET_DEFAULT_SIZES);
	return ledger;
}

static void
add_row(Ledger *ledger, Incoming *rows, const Argument *values)
{
	MemoryContext previous = MemoryContextSwitchTo(ledger->memory);

	incoming_add(rows, values);
	MemoryContextSwitchTo(previous);
}

/* Returns the entry's id. */
int64
ledger_audit(Ledger *ledger, const AuditEntry *entry)
{
	int64 id = catalog_next_id("audit_id");
	MemoryContext previous = MemoryContextSwitchTo(ledger->memory);

	audit_add(&ledger->entries, id, entry);
	MemoryContextSwitchTo(previous);
	ledger->has_written = true;
	return id;
}

void
ledger_note(Ledger *ledger, int32 event_id, const char *kind, TimestampTz at, Jsonb *data)
{
	audit_table_note(event_id, kind, at, data);
	ledger->has_written = true;
}

void
ledger_store(Ledger *ledger, Reaction *reaction, HeapTuple tuple, const Match *match)
{
	MemoryContext previous = MemoryContextSwitchTo(ledger->memory);
	DerivedTuple *derived = palloc(sizeof(DerivedTuple));
	Target *target = reaction->target;

	*derived = (DerivedTuple){reaction, *match, heap_copytuple(tuple)};
	if (target->waiting == NIL)
		ledger->targets = lappend(ledger->targets, target);
	target->waiting = lappend(target->waiting, derived);
	MemoryContextSwitchTo(previous);
}

void
ledger_journal(Ledger *ledger, const Event *event, TimestampTz now)
{
	stamped_add(&ledger->derived, event, now);
}

void
ledger_start_run(Ledger *ledger, const Reaction *reaction, int64 run_id, Jsonb *key)
{
	const Rule *rule = reaction->rule;

	add_row(ledger, &ledger->runs,
			ARGUMENTS(arg_int64(run_id), arg_int32(rule->id),
					  arg_int32(reaction->version->id), arg_pointer(JSONBOID, key),
					  arg_time(rule->engine->clock.now),
					  arg_int32(list_length(rule->plan->steps))));
}

void
ledger_issue(Ledger *ledger, const AuditEntry *issued, int64 audit_id,
			 const ActionType *action, TimestampTz expiry)
{
	add_row(ledger, &ledger->actions,
			ARGUMENTS(arg_int32(action->id), arg_int64(issued->action_id),
					  arg_int32(issued->rule->id), arg_int64(issued->run_id),
					  arg_int64(audit_id), arg_pointer(JSONBOID, issued->data),
					  arg_time(issued->at), arg_time(expiry)));
	ledger->has_issued = true;
}

void
ledger_accept(Ledger *ledger, const Reaction *reaction, const GateKey *key)
{
	add_row(ledger, &ledger->acceptances,
			ARGUMENTS(arg_int32(reaction->rule->id), arg_pointer(JSONBOID, key->key),
					  arg_time(key->accepted_at), arg_id(key->run_id),
					  arg_time(key->busy_until),
					  arg_time(gate_forget_time(reaction->gate, key))));
}

/* Has a reaction's counters stored with the next flush. */
void
ledger_count(Ledger *ledger, Reaction *reaction)
{
	if (reaction->counters.is_listed)
		return;

	MemoryContext previous = MemoryContextSwitchTo(ledger->memory);

	ledger->counted = lappend(ledger->counted, reaction);
	reaction->counters.is_listed = true;
	MemoryContextSwitchTo(previous);
}

/* If the table refuses the lot, finds the rows at fault and stores the others. */
static void
flush_target(Target *target)
{
	List *waiting = target->waiting;
	List *tuples = NIL;
	ListCell *cell;

	target->waiting = NIL;
	foreach(cell, waiting)
		tuples = lappend(tuples, ((DerivedTuple *) lfirst(cell))->tuple);
	if (target_insert(target, tuples) == NULL)
		return;

	foreach(cell, waiting)
	{
		const DerivedTuple *derived = lfirst(cell);
		const ErrorData *error = target_insert(target, list_make1(derived->tuple));

		if (error != NULL)
			react_to_error(derived->reaction, error, derived->span, NULL);
	}
}

static void
flush_counters(const List *counted)
{
	Incoming rows = {0};
	ListCell *cell;

	foreach(cell, counted)
	{
		Reaction *reaction = lfirst(cell);
		Counters *counters = &reaction->counters;

		reaction->events_reported =
			reaction->rule != NULL ? rule_events_kept(reaction->rule) : 0;
		incoming_add(&rows, ARGUMENTS(arg_int32(reaction->version->rule_id),
									  arg_int64(counters->matches),
									  arg_int64(counters->suppressed),
									  arg_int64(counters->errors),
									  arg_int64(reaction->events_reported),
									  arg_text(counters->last_error)));
		if (counters->last_error != NULL)
			pfree(counters->last_error);
		*counters = (Counters){0};
	}
	catalog_load("INSERT INTO deal_private.rule_count"
				 " (rule_id, matches, suppressed, errors, events_kept, last_error)"
				 " SELECT * FROM incoming",
				 &rows);
}

static void
flush_rows(Ledger *ledger)
{
	ListCell *cell;

	/* First, so that triggers on derived tables find their entries. */
	audit_flush(&ledger->entries);
	foreach(cell, ledger->targets)
		flush_target(lfirst(cell));
	audit_flush(&ledger->entries);

	catalog_load("INSERT INTO deal_private.run"
				 " (id, rule_id, version_id, key, started_at, open_actions)"
				 " SELECT * FROM incoming",
				 &ledger->runs);
	catalog_load(
		"INSERT INTO deal_private.action"
		" (type_id, id, version_id, run_id, audit_id, args, due_at, expires_at, channel)"
		" SELECT i.*, (SELECT channel FROM deal_private.action_type WHERE id = type_id)"
		" FROM incoming AS i(type_id)",
		&ledger->actions);
	catalog_load(
		"INSERT INTO deal_private.acceptance"
		" (rule_id, key, at, run_id, busy_until, forget_at) SELECT * FROM incoming",
		&ledger->acceptances);
	flush_counters(ledger->counted);
}

void
ledger_flush(Ledger *ledger)
{
	MemoryContext previous = MemoryContextSwitchTo(ledger->memory);

	flush_rows(ledger);
	MemoryContextSwitchTo(previous);
	ledger->targets = ledger->counted = NIL;
	MemoryContextReset(ledger->memory);
}

void
ledger_flush_if_full(Ledger *ledger)
{
	if (MemoryContextMemAllocated(ledger->memory, false) > MAX_WAITING_BYTES)
		ledger_flush(ledger);
}

/* Cooldowns belong to the rule, not the version, so they survive replacing it. */
void
ledger_load_gate(Reaction *reaction, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, catalog_query("SELECT a.key, a.at, r.id, a.busy_until"
								" FROM deal_private.acceptance a"
								" LEFT JOIN deal_private.run r"
								"  ON r.id = a.run_id AND r.open_actions > 0"
								" WHERE a.rule_id = $1 ORDER BY a.id",
								ARGUMENTS(arg_int32(reaction->rule->id))))
	{
		const Field *row = lfirst(cell);
		GateKey *key = gate_accept(reaction->gate, DatumGetJsonbP(row[0].value),
								   DatumGetTimestampTz(row[1].value), now);

		if (!row[2].isnull)
		{
			key->run_id = DatumGetInt64(row[2].value);
			key->busy_until = DatumGetTimestampTz(row[3].value);
		}
	}
}

/* A run ends with its last action, and its key is then free. */
void
ledger_end_action(Reactor *reactor, int64 run_id)
{
	const Field *row =
		catalog_row("UPDATE deal_private.run SET open_actions = open_actions - 1,"
					" ended_at = CASE WHEN open_actions = 1 THEN $2 END"
					" WHERE id = $1 RETURNING rule_id, key, open_actions = 0",
					ARGUMENTS(arg_int64(run_id), arg_time(reactor->engine->clock.now)));

	if (row == NULL || row[1].isnull || !DatumGetBool(row[2].value))
		return;

	const Reaction *reaction = reactor_find(reactor, DatumGetInt32(row[0].value));

	if (reaction != NULL && reaction->gate != NULL)
		gate_release(reaction->gate, DatumGetJsonbP(row[1].value), run_id);
}
