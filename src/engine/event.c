/*
 * event.c
 *	  An event: the values that rules use, and the row that they came from.
 *
 * Most events interest no rule for long and are never copied.  One that is kept
 * is copied once, into a single allocation that all its holders share.
 */
#include "postgres.h"

#include "common/datums.h"
#include "engine/decoder.h"

/* All values start as NULL. */
Event *
event_create(int nvalues)
{
	Event *event = palloc0(event_size(nvalues));

	event->nvalues = nvalues;
	memset(event_nulls(event), true, nvalues);
	return event;
}

/* Stores a value that the executor made, copying it to the current context. */
void
event_set(Event *event, int slot, Datum value, bool is_null,
		  const FormData_pg_attribute *attribute)
{
	event_nulls(event)[slot] = is_null || is_nan(value, attribute->atttypid);
	if (!is_null)
		event->values[slot] = datum_copy_whole(value, attribute);
}

static BatchItem *
stored_row(const Event *event)
{
	return (BatchItem *) ((char *) event + event_size(event->nvalues));
}

const Layout *
event_layout(const Event *event)
{
	return event->origin->layout;
}

Row
event_row(const Event *event)
{
	return event->references == 0 ? event->origin->row : item_row(stored_row(event));
}

/* The bytes that a converted value takes outside the row. */
static Size
converted_size(const Event *event, const Conversion *conversion)
{
	if (conversion->by_value || event_nulls(event)[conversion->slot])
		return 0;
	return datumGetSize(event->values[conversion->slot], false, conversion->length);
}

static void
move_converted_values(Event *copy, char *space)
{
	ListCell *cell;

	foreach(cell, copy->origin->conversions)
	{
		const Conversion *conversion = lfirst(cell);
		Datum *value = &copy->values[conversion->slot];
		Size size = converted_size(copy, conversion);

		if (size > 0)
			*value = PointerGetDatum(memcpy(space, DatumGetPointer(*value), size));
		space += MAXALIGN(size);
	}
}

static Event *
copy_event(const Event *event)
{
	const Decoder *decoder = event->origin;
	Size size =
		event_size(event->nvalues) + row_item_size(decoder->layout, &decoder->row);
	Size converted = 0;
	ListCell *cell;

	foreach(cell, decoder->conversions)
		converted += MAXALIGN(converted_size(event, lfirst(cell)));

	Event *copy = MemoryContextAlloc(decoder->event_memory, size + converted);

	memcpy(copy, event, event_size(event->nvalues));
	row_store(stored_row(copy), decoder->layout, &decoder->row);

	Datum shift = PointerGetDatum(item_row(stored_row(copy)).data) -
				  PointerGetDatum(decoder->row.data);

	for (int i = 0; i < decoder->npointers; i++)
		copy->values[decoder->pointer_slots[i]] += shift;
	if (converted > 0)
		move_converted_values(copy, (char *) copy + size);
	return copy;
}

/* Returns an event that lasts until it is released. */
Event *
event_retain(Event *event)
{
	if (event->references == 0)
	{
		Decoder *decoder = event->origin;

		if (decoder->copy == NULL)
		{
			decoder->copy = copy_event(event);
			decoder->copy->references = 1; /* the decoder's, until its next row */
		}
		event = decoder->copy;
	}
	event->references++;
	return event;
}
