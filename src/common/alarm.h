/*
 * alarm.h
 *	  A queue of things to do at given times.
 */
#ifndef DEAL_ALARM_H
#define DEAL_ALARM_H

#include "datatype/timestamp.h"
#include "lib/pairingheap.h"

typedef struct Alarm Alarm;

typedef struct Alarms
{
	pairingheap heap;
	uint64 next_serial;
} Alarms;

/* All zeros is an alarm that is not set. */
struct Alarm
{
	pairingheap_node node;
	Alarms *queue;
	TimestampTz time;
	uint64 order; /* among those with the same time */
	void (*ring)(Alarm *alarm);
};

/* An alarm that yields rings only once all else at its time has happened. */
#define ALARM_YIELDS (UINT64CONST(1) << 63)

extern void alarms_init(Alarms *alarms);
extern void alarm_set(Alarms *alarms, Alarm *alarm, TimestampTz time, bool yields,
					  void (*ring)(Alarm *alarm));
extern void alarm_cancel(Alarm *alarm);

/* Returns NULL if none is set. */
static inline Alarm *
alarms_first(const Alarms *alarms)
{
	return (Alarm *) alarms->heap.ph_root;
}

static inline void
alarm_ring(Alarm *alarm)
{
	alarm_cancel(alarm);
	alarm->ring(alarm);
}

#endif
