/*
 * scheduler.h
 *	  When actions next need attention.
 */
#ifndef DEAL_SCHEDULER_H
#define DEAL_SCHEDULER_H

#include "datatype/timestamp.h"

/* All zeros has the scheduler run at the first opportunity. */
typedef struct Schedule
{
	bool is_known;
	TimestampTz next_by_clock; /* an action falls due or expires */
	TimestampTz next_real;	   /* a lease or a pause between attempts ends */
} Schedule;

extern bool scheduler_run(Schedule *schedule, TimestampTz clock, TimestampTz real_time);

#endif
