/*
 * cycle.c
 *	  One transaction of the detector: read, run the rules, write, commit.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"

#include "common/settings.h"
#include "log/checkpoint.h"
#include "worker/detector.h"

/* A cycle ends at either limit, so that results come out during a backlog. */
#define MAX_CYCLE_BYTES (16 * 1024 * 1024)
#define MAX_CYCLE_MS 250

/* Keeps the cost of checkpoints a small share of the cost of the input. */
#define INPUT_PER_CHECKPOINT_BYTE 8

void
cycle_set_progress(Detector *detector, const Progress *progress)
{
	MemoryContextReset(detector->progress_memory);

	MemoryContext previous = MemoryContextSwitchTo(detector->progress_memory);

	detector->progress = *progress;
	detector->progress.position = position_copy(&progress->position);
	MemoryContextSwitchTo(previous);
}

static void
commit_lazily(void)
{
	(void) set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
}

static bool
is_paused(void)
{
	const Field *row =
		linitial(catalog_read("SELECT deal_private.is_paused()", NO_ARGUMENTS));

	return DatumGetBool(row[0].value);
}

/* Returns whether it reached the end of the log. */
static bool
read_log(Detector *detector, LogReader *reader)
{
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), MAX_CYCLE_MS);
	Size total = 0;
	LogBatch batch;

	detector->position = &reader->position;
	while (log_next(reader, &batch))
	{
		Size weight = log_batch_weight(&batch);

		feed_batch(detector, &batch);
		detector->read_since_checkpoint += weight;
		detector->read_since_tidying += weight;
		total += weight;
		if (total >= MAX_CYCLE_BYTES || GetCurrentTimestamp() >= deadline)
			return false;
	}
	return true;
}

static bool
is_checkpoint_due(const Detector *detector)
{
	Size state = 0;

	if (detector->needs_checkpoint)
		return true;
	if (detector->read_since_checkpoint < (Size) deal_checkpoint_distance * 1024)
		return false;
	foreach_reaction(reaction, detector->reactor)
		state += reaction->checkpoint_size;
	return detector->read_since_checkpoint >= state * INPUT_PER_CHECKPOINT_BYTE;
}

static void
save_rule(Reaction *reaction, int64 cycle)
{
	Rule *rule = reaction->rule;

	if (rule_has_state(rule))
	{
		reaction->checkpoint_size = checkpoint_write(rule);
		reaction->checkpoint_cycle = cycle;
	}
	rule->is_retimed = false;
	(void) catalog_query(
		"UPDATE deal_private.active_rule SET checkpoint_cycle = $2, delay = $3"
		" WHERE rule_id = $1",
		ARGUMENTS(arg_int32(rule->id), arg_id(reaction->checkpoint_cycle),
				  arg_duration(rule->delay)));
}

/* Returns whether it saved any. */
static bool
save_rules(Detector *detector, int64 cycle)
{
	bool saves_all = is_checkpoint_due(detector);
	bool has_saved = false;

	engine_refresh(detector->engine);
	foreach_reaction(reaction, detector->reactor)
		if (reaction->rule->is_retimed || (saves_all && rule_has_state(reaction->rule)))
		{
			save_rule(reaction, cycle);
			has_saved = true;
		}
	if (saves_all)
		detector->read_since_checkpoint = 0;
	detector->needs_checkpoint = false;
	return has_saved;
}

/* Window sizes change with every row, so they are stored only when looked for. */
static void
count_windows(Reactor *reactor)
{
	foreach_reaction(reaction, reactor)
		if (reaction->events_reported != rule_events_kept(reaction->rule))
			ledger_count(reactor->ledger, reaction);
}

static void
write_progress(Detector *detector, const LogReader *reader, bool has_ticked)
{
	Engine *engine = detector->engine;
	Batch *derived = &detector->reactor->ledger->derived;
	Progress progress = {detector->progress.cycle + 1, reader->position,
						 detector->clock_epoch, engine->clock, engine->next_id};

	if (save_rules(detector, progress.cycle) || has_ticked || reader->nnumbers > 0)
	{
		journal_write(&progress, reader, derived);
		detector->read_since_checkpoint += derived->bytes.len + LOG_ROW_WEIGHT;
		detector->read_since_tidying += derived->bytes.len + LOG_ROW_WEIGHT;
		batch_clear(derived);
	}
	else
		progress.cycle--;
	cycle_set_progress(detector, &progress);
}

/* Returns whether anything was written that the outside world may act on. */
static bool
deliver(Detector *detector, TimestampTz real_time)
{
	Ledger *ledger = detector->reactor->ledger;
	const Clock *clock = &detector->engine->clock;
	bool has_written = ledger->has_written;

	if (ledger->has_issued)
		detector->schedule.is_known = false;
	ledger->has_written = ledger->has_issued = false;
	return scheduler_run(&detector->schedule,
						 clock->follows_data ? clock->now : real_time, real_time) ||
		   has_written;
}

/*
 * Runs in a transaction with an active snapshot.  `real_time` was read before
 * that was taken, so the wall clock never passes a commit that it cannot see.
 * A cycle with nothing to do writes nothing and leaves the clock alone.
 */
CycleResult
cycle_run(Detector *detector, TimestampTz real_time, bool is_watched)
{
	Engine *engine = detector->engine;

	if (is_paused())
		return (CycleResult){.is_paused = true, .is_drained = true};
	if (!detector->is_recovered)
		recover(detector);
	detector->is_recovered = true;

	LogReader *reader = log_read_new(&detector->progress.position);
	bool is_drained = read_log(detector, reader);

	engine_refresh(engine);

	bool has_ticked =
		is_drained && !engine->clock.follows_data && engine->next_wake < real_time;

	if (has_ticked)
		engine_advance(engine, real_time);
	if (is_watched && is_drained)
		count_windows(detector->reactor);
	reactor_flush(detector->reactor);
	guard_release();
	write_progress(detector, reader, has_ticked);

	/* A cycle without output that is lost in a crash is simply run again. */
	if (!deliver(detector, Max(real_time, GetCurrentTimestamp())))
		commit_lazily();
	return (CycleResult){.is_drained = is_drained};
}

/* The log before this cycle is of no more use to recovery. */
static int64
oldest_needed_cycle(const Detector *detector)
{
	int64 oldest = detector->progress.cycle;

	foreach_reaction(reaction, detector->reactor)
		if (rule_has_state(reaction->rule))
			oldest = Min(oldest, reaction->checkpoint_cycle);
	return oldest;
}

/* Clears out the working tables, in a transaction of its own. */
void
cycle_tidy(Detector *detector)
{
	int64 oldest = oldest_needed_cycle(detector);

	if (oldest > detector->first_cycle)
		journal_trim(detector->first_cycle, oldest);
	(void) catalog_query("SELECT deal_private.tidy($1)",
						 ARGUMENTS(arg_time(detector->engine->clock.now)));
	commit_lazily();
	detector->first_cycle = Max(detector->first_cycle, oldest);
	detector->read_since_tidying = 0;
}
