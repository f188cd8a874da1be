/*
 * replay.c
 *	  deal.replay(): the engine over stored rows, with nothing kept or sent.
 *
 * It runs in a read-only subtransaction that is always rolled back.  Reading
 * starts early enough to fill the windows of the first match that is returned.
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "api/history.h"
#include "catalog/caller.h"
#include "reaction/reactor.h"

typedef struct Replay
{
	TimestampTz from;
	TimestampTz to;	  /* DT_NOEND for the newest row's time */
	List *versions;	  /* rows of (version_id, is_shown) */
	Bitmapset *shown; /* the other versions only feed these */
	ReturnSetInfo *result;
} Replay;

static void
return_entry(const AuditEntry *entry, TimestampTz match_time, void *argument)
{
	const Replay *replay = argument;
	bool is_error = strcmp(entry->kind, "error") == 0;

	if (!is_error &&
		(match_time < replay->from || !bms_is_member(entry->rule->id, replay->shown)))
		return;

	const Argument columns[] = {
		arg_time(entry->at),		 arg_time(entry->since),
		arg_text(entry->kind),		 arg_text(entry->rule->schema),
		arg_text(entry->rule->name), arg_text(entry->schema),
		arg_text(entry->name),		 arg_pointer(JSONBOID, entry->data)};
	Datum values[lengthof(columns)];
	bool nulls[lengthof(columns)];

	for (size_t i = 0; i < lengthof(columns); i++)
	{
		values[i] = columns[i].value;
		nulls[i] = columns[i].is_null;
	}
	tuplestore_putvalues(replay->result->setResult, replay->result->setDesc, values,
						 nulls);
}

static bool
is_listed(const List *tables, const EventTable *table)
{
	ListCell *cell;

	foreach(cell, tables)
		if (((HistoryTable *) lfirst(cell))->table->id == table->id)
			return true;
	return false;
}

/* In a table without audit_id, detections cannot be told from other rows. */
static List *
add_table(List *tables, Engine *engine, const EventTable *table)
{
	HistoryTable history = {table, stream_get(engine, table->id)->producers != NIL};

	(void) engine_set_table(engine, table->id, 0, table->max_age, false);
	if (is_listed(tables, table) ||
		(history.skips_detections && !event_table_has_audit_id(table)))
		return tables;
	return lappend(tables, memcpy(palloc(sizeof(history)), &history, sizeof(history)));
}

static List *
source_tables(const Reactor *reactor)
{
	List *tables = NIL;

	foreach_reaction(reaction, reactor)
	{
		const RulePlan *plan = reaction->rule->plan;

		foreach_atom(atom, plan, plan->positives | plan->waiting)
			tables = add_table(tables, reactor->engine, plan->atoms[atom].table);
	}
	return tables;
}

/* How far back a match can depend on rows, through any chain of the rules. */
static Duration
total_reach(const Reactor *reactor)
{
	Duration *by_rank =
		palloc0((hash_get_num_entries(reactor->reactions) + 1) * sizeof(Duration));
	Duration total = 0;

	engine_refresh(reactor->engine);
	foreach_reaction(reaction, reactor)
	{
		const Rule *rule = reaction->rule;
		Duration reach = time_add(rule->reach, rule->plan->cooldown);

		if (reach > by_rank[rule->rank])
		{
			total = time_add(total, reach - by_rank[rule->rank]);
			by_rank[rule->rank] = reach;
		}
	}
	return total;
}

static Reactor *
start_reactor(Replay *replay)
{
	Reactor *reactor = reactor_create_dry(return_entry, replay);
	ListCell *cell;

	engine_set_clock(reactor->engine, (Clock){true, DT_NOBEGIN, DT_NOBEGIN});
	foreach(cell, replay->versions)
	{
		Reaction *reaction =
			reactor_add(reactor, DatumGetInt32(((Field *) lfirst(cell))->value));

		if (reaction->rule != NULL)
			rule_awaken(reaction->rule);
	}
	return reactor;
}

/* Returns false if the rows turned out to need sorting. */
static bool
run_rules(Replay *replay, bool sorts)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "deal replay",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(memory);
	Reactor *reactor = start_reactor(replay);
	Engine *engine = reactor->engine;
	List *tables = source_tables(reactor);
	TimestampTz from = time_add(replay->from, -total_reach(reactor));
	bool is_complete = true;

	if (sorts)
		history_feed_sorted(engine, tables, from, replay->to);
	else
		is_complete = history_feed_in_place(engine, tables, from, replay->to);
	if (is_complete)
	{
		engine_catch_up(engine);
		engine_close(engine, replay->to != DT_NOEND ? replay->to : engine->clock.now);
		reactor_flush(reactor);
	}
	guard_end();
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(memory);
	return is_complete;
}

static void
run_and_roll_back(Replay *replay)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		XactReadOnly = true;
		guard_begin(0);
		if (!run_rules(replay, false))
		{
			tuplestore_clear(replay->result->setResult);
			(void) run_rules(replay, true);
		}
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		guard_abandon();
		RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(memory);
		CurrentResourceOwner = owner;
		ReThrowError(error);
	}
	PG_END_TRY();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
}

static Datum
choose_versions(FunctionCallInfo fcinfo)
{
	return PointerGetDatum(
		catalog_query("SELECT * FROM deal_private.replayed_versions($1)",
					  ARGUMENTS({TEXTARRAYOID, PG_GETARG_DATUM(2), PG_ARGISNULL(2)})));
}

PG_FUNCTION_INFO_V1(deal_replay);

Datum
deal_replay(PG_FUNCTION_ARGS)
{
	Replay replay = {.from = PG_ARGISNULL(0) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(0),
					 .to = PG_ARGISNULL(1) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(1),
					 .result = (ReturnSetInfo *) fcinfo->resultinfo};
	ListCell *cell;

	guard_forbid("deal.replay()");
	if (!PG_ARGISNULL(1) && replay.to == DT_NOEND)
		replay.to--; /* 'infinity' closes every window */
	replay.versions = (List *) DatumGetPointer(call_for_caller(choose_versions, fcinfo));
	foreach(cell, replay.versions)
	{
		const Field *row = lfirst(cell);

		if (DatumGetBool(row[1].value))
			replay.shown = bms_add_member(replay.shown, DatumGetInt32(row[0].value));
	}

	InitMaterializedSRF(fcinfo, 0);
	run_and_roll_back(&replay);
	return (Datum) 0;
}
