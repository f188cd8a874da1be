/*
 * stamped.c
 *	  Events in a batch: rows, each with what the engine knew about it.
 */
#include "postgres.h"

#include "engine/stamped.h"

void
stamped_add(Batch *batch, const Event *event, int64 tag)
{
	Stamp stamp = {event->id,
				   event_edge(event, EDGE_AT),
				   event_edge(event, EDGE_SINCE),
				   event->delay,
				   event->depth,
				   tag};
	Row row = event_row(event);

	batch_add(batch, ITEM_STAMP, &stamp, sizeof(stamp));
	batch_add_row(batch, event_layout(event), &row);
}

/* At the end, returns false and leaves the stamp NULL. */
bool
stamped_next(StampedReader *reader, Engine *engine)
{
	const BatchItem *item;

	reader->stamp = NULL;
	while ((item = batch_next(&reader->items)) != NULL && item->kind != ITEM_ROW)
	{
		if (item->kind == ITEM_STAMP)
			reader->stamp = (const Stamp *) item->body;
		else
			reader->decoder = engine_decoder(engine, item->body, (int) item->size, true);
	}
	if (item != NULL)
		reader->row = item_row(item);
	return item != NULL;
}

/* The current event, as it was when it was stamped. */
Event *
stamped_event(const StampedReader *reader, Engine *engine)
{
	Event *event = engine_read(engine, reader->decoder, &reader->row);

	event->id = reader->stamp->id;
	event->depth = (int16) reader->stamp->depth;
	event->delay = reader->stamp->delay;
	event->values[EDGE_AT] = Int64GetDatum(reader->stamp->at);
	event->values[EDGE_SINCE] = Int64GetDatum(reader->stamp->since);
	return event;
}
