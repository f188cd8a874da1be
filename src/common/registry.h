/*
 * registry.h
 *	  What backends, detectors and the launcher tell each other.
 */
#ifndef DEAL_REGISTRY_H
#define DEAL_REGISTRY_H

#include "datatype/timestamp.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

#define MAX_DATABASES 256

/* What a detector reports about itself. */
typedef struct DetectorReport
{
	int64 clock_epoch; /* of the data clock, or 0 on the wall clock */
	TimestampTz clock;
	Size memory;
} DetectorReport;

/* One for each database that has, or may need, a detector. */
typedef struct DetectorSlot
{
	Oid database; /* InvalidOid if the slot is free */
	pid_t pid;	  /* 0 while no detector runs */
	Latch *latch;
	TimestampTz next_start;
	int holds; /* commands that need the database to themselves */

	uint64 wakeups; /* counts the requests to look for work */
	bool is_schedule_changed;
	uint64 sync_requested;
	uint64 sync_served;
	uint64 sync_refused; /* because it was paused */
	DetectorReport report;

	uint64 failures;
	int recent_failures; /* since the last good cycle */
	TimestampTz failed_at;
	char last_error[512];
} DetectorSlot;

typedef struct Registry
{
	LWLock *lock; /* protects all of this */
	Latch *launcher;
	uint64 last_sync_ticket;
	ConditionVariable progress;
	DetectorSlot slots[MAX_DATABASES];
} Registry;

extern Registry *registry;

extern void registry_init(void);

/* With the lock held: */
extern DetectorSlot *registry_find(Oid database);
extern DetectorSlot *registry_request(Oid database);
extern void registry_note_failure(DetectorSlot *slot, const char *message);

extern DetectorSlot registry_peek(void);
extern void registry_wake_at_commit(bool is_schedule_changed);

#endif
