/*
 * alarm.c
 *	  A queue of things to do at given times.
 */
#include "postgres.h"

#include "common/alarm.h"

/* A pairing heap yields its greatest node. */
static int
compare_alarms(const pairingheap_node *left, const pairingheap_node *right, void *unused)
{
	const Alarm *a = (const Alarm *) left;
	const Alarm *b = (const Alarm *) right;

	if (a->time != b->time)
		return a->time < b->time ? 1 : -1;
	return a->order < b->order ? 1 : -1;
}

void
alarms_init(Alarms *alarms)
{
	*alarms = (Alarms){.heap.ph_compare = compare_alarms};
}

/* Alarms for one time ring in the order in which they were set. */
void
alarm_set(Alarms *alarms, Alarm *alarm, TimestampTz time, bool yields,
		  void (*ring)(Alarm *alarm))
{
	alarm_cancel(alarm);
	alarm->queue = alarms;
	alarm->time = time;
	alarm->order = alarms->next_serial++ | (yields ? ALARM_YIELDS : 0);
	alarm->ring = ring;
	pairingheap_add(&alarms->heap, &alarm->node);
}

void
alarm_cancel(Alarm *alarm)
{
	if (alarm->queue != NULL)
		pairingheap_remove(&alarm->queue->heap, &alarm->node);
	alarm->queue = NULL;
}
