/*
 * lookahead.h
 *	  Fetching what an event will need into the cache, a few events early.
 */
#ifndef DEAL_LOOKAHEAD_H
#define DEAL_LOOKAHEAD_H

#include "engine/store.h"

#define LOOKAHEAD_LENGTH 8
#define MAX_HINTS 8

typedef struct Hint
{
	const Store *store;
	uint64 key;
} Hint;

typedef struct Queued
{
	Event *event;
	int nhints;
	Hint hints[MAX_HINTS];
} Queued;

/* A ring of the events that have arrived and not yet been acted on. */
typedef struct Lookahead
{
	uint32 head;
	uint32 tail;
	uint32 last_hinted;
	Queued queue[LOOKAHEAD_LENGTH];
} Lookahead;

struct Rule;

extern bool lookahead_add(Lookahead *lookahead, Arenas *arenas, Event *event);
extern void lookahead_agenda(const struct Rule *rule);

static inline uint32
lookahead_count(const Lookahead *lookahead)
{
	return lookahead->tail - lookahead->head;
}

/* Whether the oldest event should be acted on now. */
static inline bool
lookahead_is_ripe(const Lookahead *lookahead)
{
	return lookahead_count(lookahead) == LOOKAHEAD_LENGTH ||
		   (lookahead_count(lookahead) > 0 &&
			lookahead->tail - lookahead->last_hinted >= LOOKAHEAD_LENGTH);
}

/* The caller releases the event. */
static inline Event *
lookahead_take(Lookahead *lookahead)
{
	return lookahead->queue[lookahead->head++ % LOOKAHEAD_LENGTH].event;
}

#endif
