/*
 * history.h
 *	  Stored rows of several tables, in time order.
 */
#ifndef DEAL_HISTORY_H
#define DEAL_HISTORY_H

#include "engine/engine.h"

typedef struct HistoryTable
{
	const EventTable *table;
	bool skips_detections; /* which replay derives itself */
} HistoryTable;

extern bool history_feed_in_place(Engine *engine, const List *tables, TimestampTz from,
								  TimestampTz to);
extern void history_feed_sorted(Engine *engine, const List *tables, TimestampTz from,
								TimestampTz to);

#endif
