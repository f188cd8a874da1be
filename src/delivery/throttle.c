/*
 * throttle.c
 *	  Holding back actions that are due, for order_by and rate_limit.
 *
 * An action first waits to be at the head of its order, where it stays until it
 * has ended, and then for its type's next turn.  Orders go by a 64-bit hash of
 * the values; if two keys ever shared one, they would only wait for each other.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/fmgrprotos.h"

#include "common/hash.h"
#include "delivery/scheduler.h"

/* Turns that were missed by up to this much, as the detector slept, are made up. */
#define RATE_SLACK (2 * INT64CONST(1000))

typedef struct Order
{
	uint64 key;
	dlist_head queue;
} Order;

typedef struct Hold
{
	Ticket *ticket;
	TimestampTz due_at;
	Order *order;
	dlist_node in_order;
	bool has_begun; /* it has been let through the order */
	bool is_in_lane;
	dlist_node in_lane;
} Hold;

HTAB *
throttle_create_orders(void)
{
	return hash_create_in(CurrentMemoryContext, "deal orders", sizeof(uint64),
						  sizeof(Order));
}

static Hold *
hold_of(Ticket *ticket)
{
	if (ticket->hold == NULL)
	{
		ticket->hold =
			MemoryContextAllocZero(ticket->lane->scheduler->memory, sizeof(Hold));
		ticket->hold->ticket = ticket;
	}
	return ticket->hold;
}

static uint64
order_key(const Action *action)
{
	Jsonb *arguments = DatumGetJsonbP(action->arguments);
	uint64 key = (uint64) action->type->id;
	ListCell *cell;

	foreach(cell, action->type->order_by)
	{
		const char *name = lfirst(cell);
		JsonbValue *value = getKeyJsonValueFromContainer(&arguments->root, name,
														 (int) strlen(name), NULL);

		if (value != NULL)
			key = hash_combine64(
				key,
				DatumGetUInt64(DirectFunctionCall2(
					jsonb_hash_extended, JsonbPGetDatum(JsonbValueToJsonb(value)), key)));
	}
	return key;
}

static bool
goes_before(const Hold *a, const Hold *b)
{
	if (a->has_begun != b->has_begun)
		return a->has_begun;
	return a->due_at != b->due_at ? a->due_at < b->due_at : a->ticket->id < b->ticket->id;
}

static void
join_order(Hold *hold, const Action *action)
{
	uint64 key = order_key(action);
	bool is_found;
	Order *order =
		hash_search(hold->ticket->lane->scheduler->orders, &key, HASH_ENTER, &is_found);

	if (!is_found)
		dlist_init(&order->queue);

	dlist_node *place = order->queue.head.prev;

	hold->order = order;
	hold->due_at = action->due_at;
	while (place != &order->queue.head &&
		   goes_before(hold, dlist_container(Hold, in_order, place)))
		place = place->prev;
	dlist_insert_after(place, &hold->in_order);
}

static bool
order_admits(Ticket *ticket, const Action *action)
{
	if (action->type->order_by == NIL)
		return true;

	Hold *hold = hold_of(ticket);

	if (hold->order == NULL)
		join_order(hold, action);
	hold->has_begun |= dlist_head_node(&hold->order->queue) == &hold->in_order;
	return hold->has_begun;
}

/* Has the first action that waits for the lane's rate looked at again. */
void
throttle_nudge(Lane *lane)
{
	if (!dlist_is_empty(&lane->held))
		scheduler_list(dlist_head_element(Hold, in_lane, &lane->held)->ticket);
}

static void
ring_lane(Alarm *alarm)
{
	throttle_nudge((Lane *) ((char *) alarm - offsetof(Lane, alarm)));
}

static void
leave_lane(Hold *hold)
{
	if (!hold->is_in_lane)
		return;
	dlist_delete(&hold->in_lane);
	hold->is_in_lane = false;
	throttle_nudge(hold->ticket->lane);
}

static bool
take_turn(Lane *lane, const ActionType *type)
{
	TimestampTz now = GetCurrentTimestamp();

	if (lane->npending >= type->rate_count)
		return false;
	if (now < lane->next_release)
	{
		alarm_set(&lane->scheduler->real_alarms, &lane->alarm, lane->next_release, false,
				  ring_lane);
		return false;
	}
	if (lane->next_release < now - RATE_SLACK)
		lane->next_release = now;
	lane->next_release += type->rate_period / type->rate_count;
	return true;
}

static bool
rate_admits(Ticket *ticket, const ActionType *type)
{
	if (type->rate_count == 0 && ticket->hold == NULL)
		return true;

	Hold *hold = hold_of(ticket);

	if (!hold->is_in_lane)
		dlist_push_tail(&ticket->lane->held, &hold->in_lane);
	hold->is_in_lane = true;
	if (type->rate_count > 0 && (dlist_head_node(&ticket->lane->held) != &hold->in_lane ||
								 !take_turn(ticket->lane, type)))
		return false;
	leave_lane(hold);
	return true;
}

/* If the answer is no, the ticket is listed again when it may have changed. */
bool
throttle_admits(Ticket *ticket, const Action *action)
{
	return order_admits(ticket, action) && rate_admits(ticket, action->type);
}

/*
 * For an action that fell due before the detector started.  When its type last had
 * a turn is not known, so it is taken to be now.
 */
void
throttle_resume(Ticket *ticket, const Action *action)
{
	const ActionType *type = action->type;

	if (type->rate_count > 0)
		ticket->lane->next_release =
			GetCurrentTimestamp() + type->rate_period / type->rate_count;
	if (type->order_by == NIL)
		return;
	hold_of(ticket)->has_begun =
		action->attempts > action->earlier_attempts || action->status != ACTION_SCHEDULED;
	join_order(ticket->hold, action);
}

void
throttle_leave(Ticket *ticket)
{
	Hold *hold = ticket->hold;

	if (hold == NULL)
		return;
	leave_lane(hold);
	if (hold->order != NULL)
	{
		dlist_delete(&hold->in_order);
		if (dlist_is_empty(&hold->order->queue))
			(void) hash_search(ticket->lane->scheduler->orders, &hold->order->key,
							   HASH_REMOVE, NULL);
		else
			scheduler_list(
				dlist_head_element(Hold, in_order, &hold->order->queue)->ticket);
	}
	pfree(hold);
	ticket->hold = NULL;
}
