/*
 * stamped.h
 *	  Events in a batch: rows, each with what the engine knew about it.
 */
#ifndef DEAL_STAMPED_H
#define DEAL_STAMPED_H

#include "engine/engine.h"

/* The body of an ITEM_STAMP. */
typedef struct Stamp
{
	int64 id;
	TimestampTz at;
	TimestampTz since;
	Duration delay;
	int64 depth;
	int64 tag; /* for the writer's use */
} Stamp;

typedef struct StampedReader
{
	BatchReader items;
	Decoder *decoder;
	const Stamp *stamp;
	Row row;
} StampedReader;

extern void stamped_add(Batch *batch, const Event *event, int64 tag);
extern bool stamped_next(StampedReader *reader, Engine *engine);
extern Event *stamped_event(const StampedReader *reader, Engine *engine);

#endif
