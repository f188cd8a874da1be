/*
 * react.c
 *	  What a rule does about a match: detect an event, or start a run.
 *
 * All of the owner's code runs first.  If any of it fails, the match leaves
 * nothing but the error: no half-started run, and no cooldown.
 */
#include "postgres.h"

#include "audit/causes.h"
#include "audit/particulars.h"
#include "reaction/ledger.h"

typedef struct Firing
{
	Reaction *reaction;
	const Match *match;
	Jsonb *key; /* of ONCE PER, or NULL */
} Firing;

/* Returns the entry's id, or 0 in a dry run. */
static int64
record(Reaction *reaction, AuditEntry *entry, TimestampTz match_time)
{
	Reactor *reactor = reaction->reactor;

	entry->rule = reaction->version;
	if (reactor->ledger != NULL)
		return ledger_audit(reactor->ledger, entry);
	reactor->listener(entry, match_time, reactor->listener_argument);
	return 0;
}

static Counters *
counters_of(Reaction *reaction)
{
	if (reaction->reactor->ledger != NULL)
		ledger_count(reaction->reactor->ledger, reaction);
	return &reaction->counters;
}

void
react_to_error(Reaction *reaction, const ErrorData *error, Match span, bytea *rows)
{
	AuditEntry entry = {.kind = "error",
						.at = span.at,
						.since = span.since,
						.data = particulars_of_error(error),
						.rows = rows};
	Counters *counters = counters_of(reaction);

	if (counters->last_error != NULL)
		pfree(counters->last_error);
	counters->last_error = MemoryContextStrdup(reaction->memory, error->message);
	counters->errors++;
	(void) record(reaction, &entry, span.at);
}

/* Reports what ONCE PER has held back, with one entry for each key. */
void
react_to_held(Reaction *reaction)
{
	Gate *gate = reaction->gate;
	ListCell *cell;

	foreach(cell, gate->held)
	{
		GateKey *held = lfirst(cell);
		AuditEntry entry = {
			.kind = "suppressed",
			.at = held->last_held,
			.since = held->first_held,
			.data = particulars(arg_text("key"), arg_pointer(JSONBOID, held->key),
								arg_text("count"), arg_int64(held->nheld))};

		counters_of(reaction)->suppressed += held->nheld;
		held->nheld = 0;
		(void) record(reaction, &entry, entry.at);
	}
	list_free(gate->held);
	gate->held = NIL;
}

static int64
record_match(const Firing *firing, AuditEntry *entry)
{
	Reaction *reaction = firing->reaction;

	entry->at = firing->match->at;
	entry->since = firing->match->since;
	if (reaction->reactor->ledger != NULL)
		entry->rows = causes_of_match(reaction->rule);
	counters_of(reaction)->matches++;
	return record(reaction, entry, entry->at);
}

static void
detect(const Firing *firing)
{
	Reaction *reaction = firing->reaction;
	Reactor *reactor = reaction->reactor;
	Target *target = reaction->target;
	AuditEntry entry = {.kind = "detected",
						.schema = target->schema,
						.name = target->name,
						.data = reaction->records->data};
	int64 audit_id = record_match(firing, &entry);
	HeapTuple tuple = target_form(target, firing->match, audit_id, reaction->records);
	Row row = packer_pack(target->packer, tuple);

	engine_derive(reactor->engine, target->decoder, &row);
	if (reactor->ledger != NULL)
		ledger_store(reactor->ledger, reaction, tuple, firing->match);
}

/* Staleness counts from when the action would be due had its cause been on time. */
static TimestampTz
expiry_time(const Firing *firing, const Step *step, TimestampTz now)
{
	TimestampTz on_time = time_add(firing->match->at, firing->reaction->rule->lateness);

	if (step->action->expires == UNBOUNDED)
		return DT_NOEND;
	return time_add(Min(on_time, now), step->delay + step->action->expires);
}

/* Returns the time by which the action will have ended, if nothing holds it. */
static TimestampTz
issue(const Firing *firing, int index, int64 run_id, int64 cause_id)
{
	Reaction *reaction = firing->reaction;
	Ledger *ledger = reaction->reactor->ledger;
	const Step *step = list_nth(reaction->rule->plan->steps, index);
	TimestampTz now = reaction->rule->engine->clock.now;
	TimestampTz due = time_add(now, step->delay);
	TimestampTz expiry = expiry_time(firing, step, now);
	AuditEntry entry = {.kind = "issued",
						.at = due,
						.since = due,
						.schema = step->action->schema,
						.name = step->action->name,
						.data = reaction->records[index].data,
						.run_id = run_id,
						.action_id = ledger != NULL ? catalog_next_id("action_id") : 0,
						.cause_id = cause_id};
	int64 audit_id = record(reaction, &entry, firing->match->at);

	/* A dry run takes actions to succeed when they are due. */
	if (ledger == NULL)
		return due;
	ledger_issue(ledger, &entry, audit_id, step->action, expiry);
	return expiry;
}

static void
start_run(const Firing *firing, GateKey *gate_key)
{
	Reaction *reaction = firing->reaction;
	Ledger *ledger = reaction->reactor->ledger;
	AuditEntry entry = {
		.kind = "fired",
		.data = particulars(arg_text("key"), arg_pointer(JSONBOID, firing->key)),
		.run_id = ledger != NULL ? catalog_next_id("run_id") : 0};
	int64 audit_id = record_match(firing, &entry);
	TimestampTz end = DT_NOBEGIN;

	for (int i = 0; i < list_length(reaction->rule->plan->steps); i++)
	{
		TimestampTz action_end = issue(firing, i, entry.run_id, audit_id);

		end = Max(end, action_end);
	}
	if (ledger != NULL)
		ledger_start_run(ledger, reaction, entry.run_id, firing->key);
	if (gate_key != NULL)
	{
		gate_key->run_id = entry.run_id;
		gate_key->busy_until = end;
	}
}

static void
evaluate_key(void *argument)
{
	Firing *firing = argument;
	Reaction *reaction = firing->reaction;
	bool is_null;

	firing->key =
		DatumGetJsonbP(formula_evaluate(reaction->rule, &reaction->key, &is_null));
}

static void
evaluate_records(void *argument)
{
	Reaction *reaction = argument;
	int count = Max(list_length(reaction->rule->plan->steps), 1);

	for (int i = 0; i < count; i++)
		record_evaluate(&reaction->records[i], reaction->rule);
}

void
react_to_match(Sink *sink, Rule *rule, const Match *match)
{
	Reaction *reaction = rule->client;
	Ledger *ledger = reaction->reactor->ledger;
	Firing firing = {reaction, match, NULL};
	TimestampTz now = rule->engine->clock.now;
	GateKey *gate_key = NULL;

	if (reaction->gate != NULL &&
		!(rule_run(rule, evaluate_key, &firing, rule->plan->positives) &&
		  gate_admits(reaction->gate, firing.key, match->at, now)))
		return;
	if (!rule_run(rule, evaluate_records, reaction, rule->plan->positives))
		return;

	if (reaction->gate != NULL)
		gate_key = gate_accept(reaction->gate, firing.key, match->at, now);
	if (reaction->target != NULL)
		detect(&firing);
	else
		start_run(&firing, gate_key);

	if (ledger != NULL && gate_key != NULL)
		ledger_accept(ledger, reaction, gate_key);
	if (ledger != NULL)
		ledger_flush_if_full(ledger);
}
