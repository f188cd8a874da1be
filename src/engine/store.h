/*
 * store.h
 *	  The events of one atom, by key and then by time.
 */
#ifndef DEAL_STORE_H
#define DEAL_STORE_H

#include "engine/event.h"

typedef struct Entry
{
	TimestampTz at;
	Event *event;
} Entry;

/* Entries in order of time and then of arrival; valid until the store changes. */
typedef struct Entries
{
	const Entry *first;
	const Entry *end;
} Entries;

typedef struct Store
{
	struct buckets_hash *buckets;
	MemoryContext memory;
	Duration keep; /* until the clock is this far past it, an event stays */
	TimestampTz next_sweep;
	int64 nevents;
} Store;

typedef void (*EventVisitor)(Event *event, void *argument);

extern void store_init(Store *store);
extern void store_insert(Store *store, uint64 key, Event *event, TimestampTz now);
extern Entries store_find(const Store *store, uint64 key, TimestampTz from,
						  TimestampTz to);
extern void store_sweep(Store *store, TimestampTz now);
extern void store_visit(const Store *store, EventVisitor visit, void *argument);

#endif
