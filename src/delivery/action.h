/*
 * action.h
 *	  An action that has been issued, and its changes of status.
 */
#ifndef DEAL_ACTION_H
#define DEAL_ACTION_H

#include "audit/audit.h"
#include "catalog/action_types.h"

/* These numbers are stored in the log. */
typedef enum ActionStatus
{
	ACTION_PROPOSED,
	ACTION_SCHEDULED,
	ACTION_PENDING,
	ACTION_DELIVERED,
	ACTION_SUCCEEDED,
	ACTION_FAILED,
	ACTION_EXPIRED,
	ACTION_REJECTED,
	ACTION_CANCELLED,
	ACTION_SKIPPED,
} ActionStatus;

#define status_is_final(status) ((status) >= ACTION_SUCCEEDED)
#define status_is_undelivered(status) ((status) < ACTION_DELIVERED)

/* Times that do not apply, or are not yet known, are DT_NOEND. */
typedef struct Action
{
	int64 id;
	const ActionType *type;
	Author author;
	int64 run_id;
	int64 cause_id; /* the entry of its issue, or before that of its cause */
	int depth;		/* of its run */

	ActionStatus status;
	TimestampTz due_at; /* on deal's clock, like the next */
	TimestampTz expires_at;
	TimestampTz wake_at; /* in real time: the end of a lease or of a pause */
	Duration lag;		 /* how much earlier it would be due had its cause been on time */
	bool has_fallen_due;
	bool is_outdated; /* it is pending under a definition that has been replaced */
	int attempts;
	int earlier_attempts; /* before the last deal.retry() */

	Datum arguments; /* jsonb, perhaps in TOAST */
	Jsonb *result;
	const char *error;

	ItemPointerData place; /* invalid if it has no row yet */
} Action;

/* Who changes an action, when and why. */
typedef struct Change
{
	Recorder *recorder;
	TimestampTz at;
	Oid actor;
	const char *reason;
	bool is_wall_clock;
} Change;

typedef struct Claim
{
	const char *lane;
	int max_count;
	Duration lease; /* for a notify action; the others go by their time-out */
	bool (*wants)(const ActionType *type); /* NULL takes any */
} Claim;

extern const char *status_name(ActionStatus status);
extern char *channel_lane(const char *channel);
extern char *type_lane(const ActionType *type);

extern Action action_draft(const ActionType *type, Author author, Jsonb *arguments);
extern int64 action_next_id(void);
extern Action action_from_row(const Field *fields);
extern bool action_read(int64 id, Action *action);
extern bool action_lock(int64 id, LockWaitPolicy policy, Action *action);
extern void action_store(Action *action, Incoming *new_rows);

extern void action_audit(const Action *action, const char *kind, Jsonb *data,
						 const Change *change);
extern void action_set_expiry(Action *action);
extern void action_set_due(Action *action, TimestampTz due, const Change *change);
extern void action_change(Action *action, ActionStatus status, const Change *change);
extern void action_deliver(Action *action, Duration lease, const Change *change);
extern void action_fail(Action *action, const char *error, Duration pause,
						const Change *change);
extern Duration action_pause(const Action *action);

/* For action_fail(), when another attempt would be of no use. */
#define NO_RETRY (-1)

/* For all but the detector: */
extern Change change_by(Oid actor, const char *reason);
extern void action_publish(Action *action);
extern List *action_claim(const Claim *claim, const Change *change);
extern List *action_lane_heads(const char *target);

#endif
