/*
 * scheduler.c
 *	  When actions next need attention.
 *
 * The changes of status are in SQL, beside those that actuators make.  This only
 * remembers when to make them, so that the tables are not polled.
 */
#include "postgres.h"

#include "catalog/query.h"
#include "delivery/scheduler.h"

/* Moves on the actions whose time has come.  Returns whether it had to look. */
bool
scheduler_run(Schedule *schedule, TimestampTz clock, TimestampTz real_time)
{
	if (schedule->is_known && schedule->next_by_clock > clock &&
		schedule->next_real > real_time)
		return false;

	const Field *next = catalog_row("SELECT * FROM deal_private.dispatch($1, $2)",
									ARGUMENTS(arg_time(clock), arg_time(real_time)));

	*schedule = (Schedule){true, DatumGetTimestampTz(next[0].value),
						   DatumGetTimestampTz(next[1].value)};
	return true;
}
