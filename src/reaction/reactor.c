/*
 * reactor.c
 *	  An engine together with what its rules do about their matches.
 *
 * A live reactor hands everything to a ledger, which makes it durable.  A dry
 * one, for replay, only tells a listener what the audit log would have got.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "audit/causes.h"
#include "audit/particulars.h"
#include "reaction/ledger.h"

typedef struct ReactionSlot
{
	int32 rule_id;
	Reaction *reaction;
} ReactionSlot;

/* The clock's time, or the real one before a data clock has started. */
static TimestampTz
present_time(const Reactor *reactor)
{
	TimestampTz now = reactor->engine->clock.now;

	return now != DT_NOBEGIN ? now : GetCurrentTimestamp();
}

static void
on_failure(Sink *sink, Rule *rule, const ErrorData *error, AtomSet culprits)
{
	Match span = {.at = DT_NOBEGIN, .since = DT_NOEND};

	foreach_atom(atom, rule->plan, culprits)
		match_include(&span, rule->bound[atom]);
	react_to_error(rule->client, error, span, causes_of_failure(rule, culprits));
	if (((Reactor *) sink)->ledger != NULL)
		ledger_flush_if_full(((Reactor *) sink)->ledger);
}

static void
on_unreadable(Sink *sink, int32 event_id, const ErrorData *error)
{
	Reactor *reactor = (Reactor *) sink;

	if (reactor->ledger == NULL)
		ReThrowError(unconstify(ErrorData *, error));
	ledger_note(reactor->ledger, event_id, "error", present_time(reactor),
				particulars_of_error(error));
}

static void
on_irregular(Sink *sink, int32 event_id, Irregularity why, int64 count)
{
	static const char *const reasons[] = {
		[ROWS_LATE] = "lateness", [ROWS_TOO_OLD] = "max_age", [ROWS_AHEAD] = "ahead"};
	Reactor *reactor = (Reactor *) sink;

	if (reactor->ledger != NULL)
		ledger_note(reactor->ledger, event_id, "late", present_time(reactor),
					particulars(arg_text("reason"), arg_text(reasons[why]),
								arg_text("count"), arg_int64(count)));
}

static void
on_derived(Sink *sink, const Event *event)
{
	Reactor *reactor = (Reactor *) sink;

	if (reactor->ledger != NULL)
		ledger_journal(reactor->ledger, event, reactor->engine->clock.now);
}

/* The reactor lives in the current memory context. */
Reactor *
reactor_create_dry(EntryListener listener, void *argument)
{
	HASHCTL control = {.keysize = sizeof(int32),
					   .entrysize = sizeof(ReactionSlot),
					   .hcxt = CurrentMemoryContext};
	Reactor *reactor = palloc0(sizeof(Reactor));

	reactor->sink =
		(Sink){react_to_match, on_failure, on_unreadable, on_irregular, on_derived};
	reactor->engine = engine_create(&reactor->sink);
	reactor->reactions = hash_create("deal reactions", 16, &control,
									 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	reactor->listener = listener;
	reactor->listener_argument = argument;
	return reactor;
}

Reactor *
reactor_create(void)
{
	Reactor *reactor = reactor_create_dry(NULL, NULL);

	reactor->ledger = ledger_create();
	return reactor;
}

static Duration
greatest_max_age(const RulePlan *plan)
{
	Duration greatest = 0;

	foreach_atom(atom, plan, plan->positives)
		greatest = Max(greatest, plan->atoms[atom].table->max_age);
	return greatest;
}

static void
compile(void *argument)
{
	Reaction *reaction = argument;
	Reactor *reactor = reaction->reactor;
	const RuleVersion *version = reaction->version;
	const RulePlan *plan = catalog_plan(version);

	reaction->records = palloc(Max(list_length(plan->steps), 1) * sizeof(Record));
	for (int i = 0; i < list_length(plan->steps); i++)
		record_init(&reaction->records[i],
					((Step *) list_nth(plan->steps, i))->arguments);
	if (plan->detection != NULL)
	{
		record_init(reaction->records, plan->detection->columns);
		reaction->target = target_get(&reactor->targets, reactor->engine, plan,
									  reaction->records, version->persona);
	}
	if (plan->once_key != NULL)
	{
		reaction->key.source = (Node *) plan->once_key;
		reaction->gate = gate_create(plan->cooldown, greatest_max_age(plan));
	}
	reaction->rule =
		rule_attach(reactor->engine, version->rule_id, plan, version->persona);
	reaction->rule->client = reaction;
}

/*
 * Compiles a version of a rule, which starts out dormant.  If that fails, the
 * error is audited and the reaction is returned without a rule.
 */
Reaction *
reactor_add(Reactor *reactor, int32 version_id)
{
	MemoryContext memory =
		AllocSetContextCreate(reactor->engine->memory, "deal rule", 0, 1024, 1024 * 1024);
	MemoryContext previous = MemoryContextSwitchTo(memory);
	Reaction *reaction = palloc0(sizeof(Reaction));

	reaction->reactor = reactor;
	reaction->memory = memory;
	reaction->version = catalog_rule_version(version_id);

	const ErrorData *error = guard_call(reaction->version->persona, compile, reaction);
	ReactionSlot *slot =
		hash_search(reactor->reactions, &reaction->version->rule_id, HASH_ENTER, NULL);

	slot->reaction = reaction;
	MemoryContextSwitchTo(previous);

	if (reaction->rule == NULL)
		react_to_error(reaction, error,
					   (Match){present_time(reactor), present_time(reactor)}, NULL);
	else if (reaction->gate != NULL && reactor->ledger != NULL)
		ledger_load_gate(reaction, reactor->engine->clock.now);
	return reaction;
}

Reaction *
reactor_find(const Reactor *reactor, int32 rule_id)
{
	const ReactionSlot *slot = hash_search(reactor->reactions, &rule_id, HASH_FIND, NULL);

	return slot != NULL ? slot->reaction : NULL;
}

Reaction *
reactor_next(const Reactor *reactor, const Reaction *previous)
{
	const dlist_node *head = &reactor->engine->rules.head;
	dlist_node *next = previous != NULL ? previous->rule->node.next : head->next;

	return next != head ? dlist_container(Rule, node, next)->client : NULL;
}

/* Forgets a rule, if it is there. */
void
reactor_remove(Reactor *reactor, int32 rule_id)
{
	Reaction *reaction = reactor_find(reactor, rule_id);

	if (reaction == NULL)
		return;
	reactor_flush(reactor);
	if (reaction->rule != NULL)
		rule_detach(reaction->rule);
	(void) hash_search(reactor->reactions, &rule_id, HASH_REMOVE, NULL);
	MemoryContextDelete(reaction->memory);
}

/* Writes out, or tells the listener, all that has been held back for batching. */
void
reactor_flush(Reactor *reactor)
{
	foreach_reaction(reaction, reactor)
		if (reaction->gate != NULL)
			react_to_held(reaction);
	engine_report(reactor->engine);
	if (reactor->ledger != NULL)
		ledger_flush(reactor->ledger);
}
