/*
 * scheduler.c
 *	  The detector's tickets for the actions that have not ended.  See README.md.
 *
 * Alarms and wishes only put a ticket on a list.  It is reviewed when the engine
 * is between events, because an action's end can set any run going.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/datums.h"
#include "common/guard.h"
#include "common/hash.h"
#include "delivery/couriers.h"
#include "delivery/scheduler.h"

/* How soon to look again at a row that was locked, and at a hook that is running. */
#define LOCKED_RETRY (100 * INT64CONST(1000))
#define HOOK_CHECK USECS_PER_SEC

#define ROWS_PER_FETCH 10000

/* It lives in the current memory context. */
Scheduler *
scheduler_create(Engine *engine, SchedulerClient *client, Recorder *recorder, bool is_dry)
{
	Scheduler scheduler = {.engine = engine,
						   .client = client,
						   .recorder = recorder,
						   .is_dry = is_dry,
						   .tickets = hash_create_in(CurrentMemoryContext, "deal tickets",
													 sizeof(int64), sizeof(Ticket)),
						   .lanes = hash_create_in(CurrentMemoryContext, "deal lanes",
												   sizeof(int32), sizeof(Lane)),
						   .orders = throttle_create_orders(),
						   .memory = CurrentMemoryContext};

	alarms_init(&scheduler.real_alarms);
	return copy_of(scheduler);
}

Ticket *
scheduler_find(const Scheduler *scheduler, int64 id)
{
	return hash_search(scheduler->tickets, &id, HASH_FIND, NULL);
}

/* Finds a ticket, or makes one that does nothing until more is heard of it. */
Ticket *
scheduler_expect(Scheduler *scheduler, int64 id, int32 type_id)
{
	bool is_found;
	Ticket *ticket = hash_search(scheduler->tickets, &id, HASH_ENTER, &is_found);

	if (is_found)
		return ticket;
	*ticket = (Ticket){.id = id, .status = ACTION_SCHEDULED};
	ticket->lane = hash_search(scheduler->lanes, &type_id, HASH_ENTER, &is_found);
	if (!is_found)
	{
		*ticket->lane = (Lane){.type_id = type_id, .scheduler = scheduler};
		dlist_init(&ticket->lane->held);
	}
	return ticket;
}

/* The real time stands in until a data clock has started. */
Change
scheduler_change(const Scheduler *scheduler)
{
	TimestampTz now = scheduler->engine->clock.now;

	return (Change){.recorder = scheduler->recorder,
					.at = now != DT_NOBEGIN ? now : GetCurrentTimestamp()};
}

int64
scheduler_next_id(Scheduler *scheduler)
{
	return scheduler->is_dry ? ++scheduler->last_dry_id : action_next_id();
}

static void
append_id(Scheduler *scheduler, List **ids, int64 id)
{
	MemoryContext previous = MemoryContextSwitchTo(scheduler->memory);

	*ids = lappend(*ids, (void *) (uintptr_t) id);
	MemoryContextSwitchTo(previous);
}

/* Has a ticket reviewed before anything else happens. */
void
scheduler_list(Ticket *ticket)
{
	Scheduler *scheduler = ticket->lane->scheduler;

	if (!ticket->is_listed)
		append_id(scheduler, &scheduler->to_review, ticket->id);
	ticket->is_listed = scheduler->engine->has_errands = true;
}

static void
ring(Alarm *alarm)
{
	scheduler_list((Ticket *) ((char *) alarm - offsetof(Ticket, alarm)));
}

static void
set_alarm(Ticket *ticket, TimestampTz time, bool is_real)
{
	Scheduler *scheduler = ticket->lane->scheduler;

	if (time == DT_NOEND)
		alarm_cancel(&ticket->alarm);
	else
		alarm_set(is_real ? &scheduler->real_alarms : &scheduler->engine->alarms,
				  &ticket->alarm, time, false, ring);
}

static void
count_hook(Ticket *ticket, bool is_in_flight)
{
	Scheduler *scheduler = ticket->lane->scheduler;

	if (is_in_flight == (ticket->hook_serial != 0))
		return;
	scheduler->nhooks += is_in_flight ? 1 : -1;
	if (!is_in_flight && ticket->hook_serial <= scheduler->awaited_serial)
		scheduler->nawaited--;
	ticket->hook_serial = is_in_flight ? ++scheduler->hook_serial : 0;
}

static void
note_status(Ticket *ticket, ActionStatus status)
{
	Lane *lane = ticket->lane;
	bool was_pending = ticket->status == ACTION_PENDING;

	ticket->status = status;
	ticket->is_hook = catalog_action_type(lane->type_id)->target == TARGET_FUNCTION;
	lane->npending += (status == ACTION_PENDING) - was_pending;
	count_hook(ticket, ticket->is_hook &&
						   (status == ACTION_PENDING || status == ACTION_DELIVERED));
	if (was_pending && status != ACTION_PENDING)
		throttle_nudge(lane);
}

static void
await_answer(Ticket *ticket, TimestampTz lease_end)
{
	set_alarm(ticket,
			  ticket->is_hook ? Min(lease_end, GetCurrentTimestamp() + HOOK_CHECK)
							  : lease_end,
			  true);
}

/* Sets the alarm for the next thing that can happen to an action unasked. */
static void
plan_ahead(Ticket *ticket, const Action *action)
{
	bool is_real_time = !ticket->lane->scheduler->engine->clock.follows_data;

	note_status(ticket, action->status);
	if (action->status == ACTION_DELIVERED)
		await_answer(ticket, action->wake_at);
	else if (action->wake_at != DT_NOEND)
		set_alarm(ticket,
				  is_real_time ? Min(action->wake_at, action->expires_at)
							   : action->wake_at,
				  true);
	else if (action->status == ACTION_SCHEDULED && !action->has_fallen_due)
		set_alarm(ticket, Min(action->due_at, action->expires_at), false);
	else
		set_alarm(ticket, action->expires_at, false);
}

static void
forget_wish(Ticket *ticket)
{
	if (ticket->wish != NULL && ticket->wish->error != NULL)
		pfree(ticket->wish->error);
	if (ticket->wish != NULL)
		pfree(ticket->wish);
	ticket->wish = NULL;
}

static void
forget_unstored(Ticket *ticket)
{
	pfree(DatumGetPointer(ticket->unstored->arguments));
	pfree(ticket->unstored);
	ticket->unstored = NULL;
}

static void
remove_ticket(Ticket *ticket, ActionStatus status)
{
	note_status(ticket, status);
	alarm_cancel(&ticket->alarm);
	throttle_leave(ticket);
	forget_wish(ticket);
	if (ticket->unstored != NULL)
		forget_unstored(ticket);
	(void) hash_search(ticket->lane->scheduler->tickets, &ticket->id, HASH_REMOVE, NULL);
}

static void
end_ticket(Ticket *ticket, ActionStatus status, const Action *action)
{
	SchedulerClient *client = ticket->lane->scheduler->client;

	note_status(ticket, status);
	if (ticket->child != NULL)
		client->stop_steps(client, ticket);
	client->ended(client, ticket, action);
	remove_ticket(ticket, status);
}

/* Takes an action that a run has drafted.  It gets its row with the next flush. */
Ticket *
scheduler_issue(Scheduler *scheduler, const Action *action)
{
	Ticket *ticket = scheduler_expect(scheduler, action->id, action->type->id);
	MemoryContext previous = MemoryContextSwitchTo(scheduler->memory);

	ticket->unstored = copy_of(*action);
	ticket->unstored->arguments =
		PointerGetDatum(PG_DETOAST_DATUM_COPY(action->arguments));
	MemoryContextSwitchTo(previous);
	if (!scheduler->is_dry)
		append_id(scheduler, &scheduler->unstored, action->id);
	scheduler_list(ticket);
	return ticket;
}

/* A later wish replaces an earlier one. */
void
scheduler_wish(Ticket *ticket, Wish wish)
{
	MemoryContext previous = MemoryContextSwitchTo(ticket->lane->scheduler->memory);

	forget_wish(ticket);
	if (wish.error != NULL)
		wish.error = pstrdup(wish.error);
	ticket->wish = copy_of(wish);
	MemoryContextSwitchTo(previous);
	scheduler_list(ticket);
}

/* A wish to end an action that an actuator has is kept, in case it comes back. */
static void
grant_wish(Ticket *ticket, Action *action, const Change *change)
{
	const Wish *wish = ticket->wish;
	bool runs_steps =
		action->status == ACTION_DELIVERED && action->type->target == TARGET_STEPS;

	if (wish->due != DT_NOEND)
	{
		if (action->due_at == DT_NOEND)
			action_set_due(action, wish->due, change);
	}
	else if (!runs_steps && !status_is_undelivered(action->status))
		return;
	else if (wish->status == ACTION_FAILED)
		action_fail(action, wish->error, action_pause(action), change);
	else
	{
		action->error = wish->error != NULL ? pstrdup(wish->error) : NULL;
		action_change(action, wish->status, change);
	}
	forget_wish(ticket);
}

static void
check_attempt(Ticket *ticket, Action *action, const Change *change)
{
	Scheduler *scheduler = ticket->lane->scheduler;

	if (ticket->is_hook)
	{
		if (!couriers_are_calling(action->id))
			action_fail(action, "the hook's worker ended during the call", 0, change);
	}
	else if (action->type->target == TARGET_STEPS && ticket->child == NULL)
		action_fail(action, "its steps could not be run", NO_RETRY, change);
	else if (action->wake_at > GetCurrentTimestamp())
		return;
	else if (ticket->child == NULL)
		action_fail(action, "the lease ended without an answer", 0, change);
	else
	{
		scheduler->client->stop_steps(scheduler->client, ticket);
		action_fail(action, "its steps timed out", action_pause(action), change);
	}
}

static void
release(Ticket *ticket, Action *action, const Change *change, bool is_prompt)
{
	Scheduler *scheduler = ticket->lane->scheduler;
	const ActionType *type = action->type;

	if (type->target == TARGET_STEPS)
	{
		action_deliver(action, scheduler->is_dry ? UNBOUNDED : type->timeout, change);
		scheduler->client->start_steps(scheduler->client, ticket, action);
	}
	else if (type->target == TARGET_BROADCAST || scheduler->is_dry)
	{
		action->attempts++;
		action_change(action, ACTION_SUCCEEDED, change);
	}
	else if (is_prompt)
		action->status = ACTION_PENDING; /* its first status, which needs no entry */
	else
		action_change(action, ACTION_PENDING, change);
}

/* After an outage the clock lags, and what is stale by now must not go out. */
static bool
is_stale(const Scheduler *scheduler, const Action *action, const Change *change)
{
	return action->expires_at <= change->at ||
		   (!scheduler->engine->clock.follows_data && action->expires_at != DT_NOEND &&
			action->type->target != TARGET_CHOICE &&
			action->expires_at <= GetCurrentTimestamp());
}

static bool
is_due(const Action *action, const Change *change)
{
	if (action->wake_at != DT_NOEND)
		return action->wake_at <= GetCurrentTimestamp();
	return action->has_fallen_due || action->due_at <= change->at;
}

static void
check_undelivered(Ticket *ticket, Action *action, const Change *change, bool is_new)
{
	Scheduler *scheduler = ticket->lane->scheduler;

	if (action->type->is_dropped)
	{
		action->error = "the action was dropped";
		action_change(action, ACTION_CANCELLED, change);
		return;
	}
	if (is_stale(scheduler, action, change))
		action_change(action, ACTION_EXPIRED, change);
	if (action->status != ACTION_SCHEDULED || !is_due(action, change))
		return;

	const char *missing =
		action_missing_argument(action->type, DatumGetJsonbP(action->arguments));

	if (missing != NULL)
	{
		action_fail(action,
					psprintf("it has no argument for the new parameter \"%s\"", missing),
					NO_RETRY, change);
		return;
	}
	action->wake_at = DT_NOEND;
	if (!action->has_fallen_due)
		scheduler->client->fell_due(scheduler->client, action);
	action->has_fallen_due = true;
	if (scheduler->is_dry || throttle_admits(ticket, action))
		release(ticket, action, change, is_new);
}

static bool
differs(const Action *a, const Action *b)
{
	return a->status != b->status || a->due_at != b->due_at || a->wake_at != b->wake_at ||
		   a->attempts != b->attempts || a->has_fallen_due != b->has_fallen_due;
}

/* What has no row yet stays in memory, unless it has values that would not last. */
static void
keep_changes(Ticket *ticket, const Action *before, Action *action)
{
	Scheduler *scheduler = ticket->lane->scheduler;
	bool is_plain = action->error == NULL && !status_is_final(action->status);

	if (ticket->unstored != NULL && (is_plain || scheduler->is_dry))
	{
		*ticket->unstored = *action;
		ticket->unstored->error = NULL;
	}
	else if (ticket->unstored != NULL || action->is_outdated || differs(before, action))
	{
		guard_release();
		action_store(action, NULL);
		if (ticket->unstored != NULL && !status_is_final(action->status))
			forget_unstored(ticket);
	}
}

static bool
open_action(Ticket *ticket, Action *action)
{
	if (ticket->unstored != NULL)
	{
		*action = *ticket->unstored;
		return true;
	}
	guard_release();
	return action_lock(ticket->id, LockWaitSkip, action);
}

static void
review(Ticket *ticket)
{
	Change change = scheduler_change(ticket->lane->scheduler);
	bool is_new =
		ticket->unstored != NULL && ticket->alarm.ring == NULL && ticket->wish == NULL;
	Action action;

	if (!open_action(ticket, &action))
	{
		set_alarm(ticket, GetCurrentTimestamp() + LOCKED_RETRY, true);
		return;
	}
	if (status_is_final(action.status))
	{
		/* Whoever ended it has told the log, unless this is old news of our own. */
		if (ticket->task == NULL && ticket->child == NULL && ticket->hold == NULL)
			remove_ticket(ticket, action.status);
		return;
	}

	if (action.is_outdated)
		action.status = ACTION_SCHEDULED; /* to be let out again */

	Action before = action;

	note_status(ticket, action.status);
	if (ticket->wish != NULL)
		grant_wish(ticket, &action, &change);
	if (action.status == ACTION_DELIVERED)
		check_attempt(ticket, &action, &change);
	if (ticket->wish != NULL)
		grant_wish(ticket, &action, &change);
	if (status_is_undelivered(action.status))
		check_undelivered(ticket, &action, &change, is_new);

	keep_changes(ticket, &before, &action);
	if (status_is_final(action.status))
		end_ticket(ticket, action.status, &action);
	else
		plan_ahead(ticket, &action);
}

/* Returns false if no ticket was listed. */
bool
scheduler_review_next(Scheduler *scheduler)
{
	if (scheduler->to_review == NIL)
		return false;

	int64 id =
		(int64) (uintptr_t) list_nth(scheduler->to_review, scheduler->next_review++);
	Ticket *ticket = scheduler_find(scheduler, id);

	if (scheduler->next_review == list_length(scheduler->to_review))
	{
		list_free(scheduler->to_review);
		scheduler->to_review = NIL;
		scheduler->next_review = 0;
	}
	if (ticket != NULL)
	{
		ticket->is_listed = false;
		review(ticket);
	}
	return true;
}

static void
hear_of_redefinition(Scheduler *scheduler, int32 type_id)
{
	HASH_SEQ_STATUS scan;
	Ticket *ticket;

	action_types_recheck();
	guard_release();
	scheduler_flush(scheduler);
	hash_seq_init(&scan, scheduler->tickets);
	while ((ticket = hash_seq_search(&scan)) != NULL)
		if (ticket->lane->type_id == type_id &&
			(ticket->status == ACTION_PENDING || ticket->hold != NULL))
			scheduler_list(ticket);
}

/* Takes note of what someone else has done to an action. */
void
scheduler_hear(Scheduler *scheduler, const ActionRecord *record)
{
	if (record->id == ALL_OF_TYPE)
	{
		hear_of_redefinition(scheduler, record->type_id);
		return;
	}

	Ticket *ticket = scheduler_expect(scheduler, record->id, record->type_id);
	ActionStatus status = (ActionStatus) record->status;

	if (status_is_final(status))
		end_ticket(ticket, status, NULL);
	else if (status == ACTION_DELIVERED)
	{
		note_status(ticket, status);
		await_answer(ticket, record->wake_at);
	}
	else
		scheduler_list(ticket);
}

/* Rings the alarms that go by real time. */
void
scheduler_ring(Scheduler *scheduler, TimestampTz real_time)
{
	Alarm *alarm;

	while ((alarm = alarms_first(&scheduler->real_alarms)) != NULL &&
		   alarm->time <= real_time)
		alarm_ring(alarm);
}

/* Gives the new actions their rows. */
void
scheduler_flush(Scheduler *scheduler)
{
	if (scheduler->unstored == NIL)
		return;

	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "deal new actions",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(memory);
	Incoming rows = {0};
	ListCell *cell;

	foreach(cell, scheduler->unstored)
	{
		Ticket *ticket = scheduler_find(scheduler, (int64) (uintptr_t) lfirst(cell));

		if (ticket != NULL && ticket->unstored != NULL)
		{
			action_store(ticket->unstored, &rows);
			forget_unstored(ticket);
		}
	}
	catalog_insert_all("action", &rows);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(memory);
	list_free(scheduler->unstored);
	scheduler->unstored = NIL;
}

/* Counts in nawaited the hooks that are under way now.  Returns whether there are any. */
bool
scheduler_await_hooks(Scheduler *scheduler)
{
	scheduler->awaited_serial = scheduler->hook_serial;
	scheduler->nawaited = scheduler->nhooks;
	return scheduler->nhooks > 0;
}

static void
load_ticket(Scheduler *scheduler, const Action *action)
{
	Ticket *ticket = scheduler_expect(scheduler, action->id, action->type->id);

	plan_ahead(ticket, action);
	if (action->has_fallen_due)
		throttle_resume(ticket, action);
	if (action->has_fallen_due &&
		(action->status == ACTION_SCHEDULED || action->is_outdated ||
		 action->type->target == TARGET_STEPS))
		scheduler_list(ticket);
}

/* Reads by the active snapshot. */
void
scheduler_load(Scheduler *scheduler)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "deal actions",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(memory);
	int64 last = 0;
	List *rows;
	ListCell *cell;

	do
	{
		MemoryContextReset(memory);
		rows = catalog_read(
			"SELECT * FROM deal_private.action WHERE id > $1"
			" AND status IN ('proposed', 'scheduled', 'pending', 'delivered')"
			" ORDER BY id LIMIT $2",
			ARGUMENTS(arg_int64(last), arg_int64(ROWS_PER_FETCH)));
		foreach(cell, rows)
		{
			Action action = action_from_row(lfirst(cell));

			load_ticket(scheduler, &action);
			last = action.id;
		}
	} while (list_length(rows) == ROWS_PER_FETCH);
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(memory);
}
