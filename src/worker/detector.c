/*
 * detector.c
 *	  The background worker that runs one database's rules.
 *
 * An error outside users' code ends the process.  The launcher starts another,
 * which recovers as after a crash; there is no second way back to a good state.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/registry.h"
#include "common/settings.h"
#include "log/writer.h"
#include "worker/detector.h"

/* Nothing depends on polling; this only bounds the harm of a lost wake-up. */
#define MAX_SLEEP_MS 10000

/* The working tables are tidied in a lull, but in any case after this much input. */
#define LULL_MS 1000
#define TIDY_WHEN_DRAINED_SIZE (8 * 1024 * 1024)
#define TIDY_IN_BACKLOG_SIZE (256 * 1024 * 1024)

/* A call of deal.sync() that waits for the log to be read up to a number. */
typedef struct SyncRequest
{
	uint64 ticket;
	int64 number; /* 0 until it is needed */
} SyncRequest;

static DetectorSlot *my_slot = NULL;
static Oid extension = InvalidOid;
static uint64 wakeups_seen = 0;
static SyncRequest sync_request;

static void
leave_slot(int code, Datum unused)
{
	LWLockReleaseAll();
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	my_slot->pid = 0;
	my_slot->latch = NULL;

	/* The extension is gone, and nobody has asked for a detector since. */
	if (code == 0 && my_slot->wakeups == wakeups_seen && my_slot->holds == 0)
		my_slot->database = InvalidOid;
	if (registry->launcher != NULL)
		SetLatch(registry->launcher);
	LWLockRelease(registry->lock);
	ConditionVariableBroadcast(&registry->progress);
}

static void
take_slot(Oid database)
{
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	my_slot = registry_find(database);
	if (my_slot == NULL || my_slot->pid != 0 || my_slot->holds > 0)
	{
		LWLockRelease(registry->lock);
		proc_exit(0);
	}
	my_slot->pid = MyProcPid;
	my_slot->latch = MyLatch;
	LWLockRelease(registry->lock);
	on_shmem_exit(leave_slot, 0);
}

/* A database's owner can set these for every session, but they are not for us. */
static void
override_settings(void)
{
	static const char *const settings[][2] = {
		{"search_path", "pg_catalog, pg_temp"},
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"lock_timeout", "0"},
		{"row_security", "on"},
		{"exit_on_error", "off"},
	};

	for (size_t i = 0; i < lengthof(settings); i++)
		SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_SESSION);
}

/* The lock makes DROP EXTENSION wait for the end of a cycle, not deadlock with it. */
static bool
lock_extension(void)
{
	Oid current = get_extension_oid("deal", true);

	if (!OidIsValid(extension))
		extension = current;
	if (!OidIsValid(current) || current != extension)
		return false;
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
	return get_extension_oid("deal", true) == extension;
}

static void
begin_transaction(const char *activity)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	pgstat_report_activity(STATE_RUNNING, activity);
	if (!lock_extension())
	{
		/* If it was created again, the launcher is to start afresh. */
		if (OidIsValid(get_extension_oid("deal", true)))
			wakeups_seen = 0;
		proc_exit(0);
	}
	PushActiveSnapshot(GetTransactionSnapshot());
	guard_begin(deal_rule_timeout);
}

static void
commit_transaction(void)
{
	guard_end();
	PopActiveSnapshot();
	CommitTransactionCommand();
	LockReleaseSession(USER_LOCKMETHOD); /* advisory locks that a rule took */
	pgstat_report_stat(false);
	pgstat_report_activity(STATE_IDLE, NULL);
}

/* Before the snapshot, so that it shows whatever those who signalled committed. */
static uint64
read_signals(Detector *detector)
{
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);

	uint64 answered = Max(my_slot->sync_served, my_slot->sync_refused);
	uint64 ticket = my_slot->sync_requested > answered ? my_slot->sync_requested : 0;

	wakeups_seen = my_slot->wakeups;
	if (my_slot->is_schedule_changed)
		detector->schedule.is_known = false;
	my_slot->is_schedule_changed = false;
	LWLockRelease(registry->lock);
	return ticket;
}

/*
 * Returns the ticket that a cycle has answered, or 0.  Under load the log is never
 * drained, so a request is then pinned to the newest number that it could mean.
 */
static uint64
answered_ticket(const Detector *detector, CycleResult result, uint64 ticket)
{
	/* Triggers on derived tables may have made new events. */
	if (ticket == 0 || log_is_written())
		return 0;
	if (result.is_drained)
	{
		sync_request.number = 0;
		return ticket;
	}
	if (sync_request.number == 0)
		sync_request = (SyncRequest){ticket, log_newest()};
	if (!position_has_passed(&detector->progress.position, sync_request.number))
		return 0;
	sync_request.number = 0;
	return sync_request.ticket;
}

static void
report_cycle(const Detector *detector, CycleResult result, uint64 answered)
{
	DetectorReport report = {detector->clock_epoch, detector->engine->clock.now,
							 MemoryContextMemAllocated(detector->engine->memory, true)};

	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	my_slot->report = report;
	my_slot->recent_failures = 0;
	if (result.is_paused)
		my_slot->sync_refused = Max(my_slot->sync_refused, answered);
	else
		my_slot->sync_served = Max(my_slot->sync_served, answered);
	LWLockRelease(registry->lock);
	ConditionVariableBroadcast(&registry->progress);
}

static CycleResult
run_cycle(Detector *detector)
{
	uint64 ticket = read_signals(detector);
	TimestampTz real_time = GetCurrentTimestamp();

	begin_transaction("detecting");

	CycleResult result = cycle_run(detector, real_time, ticket != 0);
	uint64 answered = answered_ticket(detector, result, ticket);

	commit_transaction();
	report_cycle(detector, result, answered);
	return result;
}

static void
tidy(Detector *detector)
{
	begin_transaction("tidying");
	cycle_tidy(detector);
	commit_transaction();
}

static long
time_to_sleep(const Detector *detector, CycleResult result)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz wake = TimestampTzPlusMilliseconds(
		now, detector->read_since_tidying > 0 ? LULL_MS : MAX_SLEEP_MS);

	if (!result.is_paused)
		wake = Min(wake, detector->schedule.next_real);
	if (!result.is_paused && !detector->engine->clock.follows_data)
		wake = Min(wake, Min(detector->schedule.next_by_clock,
							 time_add(detector->engine->next_wake, 1)));
	return TimestampDifferenceMilliseconds(now, wake);
}

static void
rest(Detector *detector, CycleResult result)
{
	long timeout = time_to_sleep(detector, result);
	int events = WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						   timeout, PG_WAIT_EXTENSION);

	if ((events & WL_TIMEOUT) && timeout >= LULL_MS && detector->read_since_tidying > 0)
		tidy(detector);
}

static Detector *
create_detector(void)
{
	MemoryContext memory =
		AllocSetContextCreate(TopMemoryContext, "deal detector", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(memory);
	Detector *detector = palloc0(sizeof(Detector));

	detector->reactor = reactor_create();
	detector->engine = detector->reactor->engine;
	detector->progress_memory =
		AllocSetContextCreate(memory, "deal progress", ALLOCSET_SMALL_SIZES);
	MemoryContextSwitchTo(previous);
	return detector;
}

static void
run_forever(void)
{
	Detector *detector = create_detector();

	for (;;)
	{
		ResetLatch(MyLatch);
		QueryCancelPending = false; /* between cycles there is nothing to cancel */
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}

		CycleResult result = run_cycle(detector);

		if (detector->read_since_tidying >=
			(result.is_drained ? TIDY_WHEN_DRAINED_SIZE : TIDY_IN_BACKLOG_SIZE))
			tidy(detector);
		if (result.is_drained)
			rest(detector, result);
	}
}

static void
report_failure(void)
{
	MemoryContextSwitchTo(TopMemoryContext);

	const ErrorData *error = CopyErrorData();

	LWLockReleaseAll();
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	registry_note_failure(my_slot, error->message);
	LWLockRelease(registry->lock);
}

void
deal_detector_main(Datum database)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();

	take_slot(DatumGetObjectId(database));
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
	override_settings();

	PG_TRY();
	{
		run_forever();
	}
	PG_CATCH();
	{
		report_failure();
		PG_RE_THROW();
	}
	PG_END_TRY();
}
