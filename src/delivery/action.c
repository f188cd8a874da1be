/*
 * action.c
 *	  An action that has been issued, and its changes of status.
 *
 * Changes are made to a copy in memory, and audited as they are made.  Storing
 * the copy also sends whatever notification its status calls for.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "commands/async.h"
#include "common/pg_prng.h"
#include "utils/fmgroids.h"
#include "utils/json.h"

#include "audit/particulars.h"
#include "common/datums.h"
#include "common/registry.h"
#include "delivery/action.h"
#include "log/records.h"
#include "log/writer.h"

#define MAX_PAYLOAD_LENGTH (BLCKSZ - NAMEDATALEN - 129) /* as in async.c */
#define MAX_DOUBLINGS 8

/* How long after its time-out a courier has to record an attempt's outcome. */
#define COURIER_GRACE (5 * USECS_PER_SEC)

/* The columns of deal_private.action. */
enum
{
	COLUMN_ID,
	COLUMN_RUN_ID,
	COLUMN_CAUSE_ID,
	COLUMN_DUE_AT,
	COLUMN_EXPIRES_AT,
	COLUMN_WAKE_AT,
	COLUMN_LAG,
	COLUMN_REVISION,
	COLUMN_TYPE_ID,
	COLUMN_OWNER,
	COLUMN_VERSION_ID,
	COLUMN_ORIGIN_ID,
	COLUMN_DEPTH,
	COLUMN_ATTEMPTS,
	COLUMN_EARLIER_ATTEMPTS,
	COLUMN_PRIORITY,
	COLUMN_HAS_FALLEN_DUE,
	COLUMN_STATUS,
	COLUMN_LANE,
	COLUMN_ARGS,
	COLUMN_RESULT,
	COLUMN_ERROR,
};

static const char *const status_names[] = {
	"proposed", "scheduled", "pending",	 "delivered", "succeeded",
	"failed",	"expired",	 "rejected", "cancelled", "skipped"};

const char *
status_name(ActionStatus status)
{
	return status_names[status];
}

static ActionStatus
status_named(const char *name)
{
	for (size_t i = 0; i < lengthof(status_names); i++)
		if (strcmp(status_names[i], name) == 0)
			return (ActionStatus) i;
	elog(ERROR, "an action has the unknown status \"%s\"", name);
}

/* Pending actions queue in lanes: one for each channel, hook and URL. */
char *
channel_lane(const char *channel)
{
	return psprintf("#%s", channel);
}

char *
type_lane(const ActionType *type)
{
	return psprintf("%d", type->id);
}

static const char *
lane_of(const Action *action)
{
	if (action->status != ACTION_PENDING)
		return NULL;
	return action->type->target == TARGET_NOTIFY ? channel_lane(action->type->address)
												 : type_lane(action->type);
}

Action
action_draft(const ActionType *type, Author author, Jsonb *arguments)
{
	return (Action){.type = type,
					.author = author,
					.status = ACTION_SCHEDULED,
					.due_at = DT_NOEND,
					.expires_at = DT_NOEND,
					.wake_at = DT_NOEND,
					.arguments = JsonbPGetDatum(arguments)};
}

/*
 * A promoted standby may not know of the last ids that actuators were given, so
 * each timeline has a range of its own.
 */
int64
action_next_id(void)
{
	return catalog_next_id("action_id") + ((int64) (GetWALInsertionTimeLine() - 1) << 40);
}

static TimestampTz
time_or_never(Field field)
{
	return field.isnull ? DT_NOEND : DatumGetTimestampTz(field.value);
}

static Argument
arg_time_or_null(TimestampTz time)
{
	return (Argument){TIMESTAMPTZOID, TimestampTzGetDatum(time), time == DT_NOEND};
}

/* NULL fields read as zero. */
Action
action_from_row(const Field *fields)
{
	const ActionType *type =
		catalog_action_type(DatumGetInt32(fields[COLUMN_TYPE_ID].value));

	return (Action){
		.id = DatumGetInt64(fields[COLUMN_ID].value),
		.type = type,
		.is_outdated = !fields[COLUMN_LANE].isnull &&
					   DatumGetInt64(fields[COLUMN_REVISION].value) != type->revision,
		.author = {DatumGetObjectId(fields[COLUMN_OWNER].value),
				   DatumGetInt32(fields[COLUMN_VERSION_ID].value),
				   DatumGetInt32(fields[COLUMN_ORIGIN_ID].value)},
		.run_id = DatumGetInt64(fields[COLUMN_RUN_ID].value),
		.cause_id = DatumGetInt64(fields[COLUMN_CAUSE_ID].value),
		.depth = DatumGetInt32(fields[COLUMN_DEPTH].value),
		.status = status_named(field_text(fields[COLUMN_STATUS])),
		.due_at = time_or_never(fields[COLUMN_DUE_AT]),
		.expires_at = time_or_never(fields[COLUMN_EXPIRES_AT]),
		.wake_at = time_or_never(fields[COLUMN_WAKE_AT]),
		.lag = DatumGetInt64(fields[COLUMN_LAG].value),
		.has_fallen_due = DatumGetBool(fields[COLUMN_HAS_FALLEN_DUE].value),
		.attempts = DatumGetInt32(fields[COLUMN_ATTEMPTS].value),
		.earlier_attempts = DatumGetInt32(fields[COLUMN_EARLIER_ATTEMPTS].value),
		.arguments = fields[COLUMN_ARGS].value,
		.result = fields[COLUMN_RESULT].isnull
					  ? NULL
					  : DatumGetJsonbP(fields[COLUMN_RESULT].value),
		.error = field_text(fields[COLUMN_ERROR])};
}

static bool
find_action(int64 id, const LockWaitPolicy *lock, Action *action)
{
	RowScan scan = row_scan_begin("action_pkey", F_INT8EQ, Int64GetDatum(id));
	StoredRow row;
	bool is_found =
		row_scan_next(&scan, &row) && (lock == NULL || row_scan_lock(&scan, *lock, &row));

	row_scan_end(&scan);
	if (is_found)
	{
		*action = action_from_row(row.fields);
		action->place = row.place;
	}
	return is_found;
}

bool
action_read(int64 id, Action *action)
{
	return find_action(id, NULL, action);
}

/* Returns false if there is no such action, or the policy is to skip it. */
bool
action_lock(int64 id, LockWaitPolicy policy, Action *action)
{
	return find_action(id, &policy, action);
}

static void
notify(const Action *action)
{
	StringInfoData payload;

	initStringInfo(&payload);
	appendStringInfo(&payload, "{\"id\":" INT64_FORMAT ",\"action\":", action->id);
	escape_json(&payload, action->type->name);
	if (action->type->target == TARGET_BROADCAST)
	{
		char *arguments =
			JsonbToCString(NULL, &DatumGetJsonbP(action->arguments)->root, 0);
		char *member = psprintf(",\"args\":%s", arguments);

		if (payload.len + strlen(member) < MAX_PAYLOAD_LENGTH)
			appendStringInfoString(&payload, member);
	}
	appendStringInfoChar(&payload, '}');
	Async_Notify(action->type->address, payload.data);
}

/* If there are `new_rows`, an action that has no row yet is added to them. */
void
action_store(Action *action, Incoming *new_rows)
{
	const ActionType *type = action->type;
	const Argument *values = ARGUMENTS(
		arg_int64(action->id), arg_id(action->run_id), arg_id(action->cause_id),
		arg_time_or_null(action->due_at), arg_time_or_null(action->expires_at),
		arg_time_or_null(action->wake_at), arg_int64(action->lag),
		arg_int64(type->revision), arg_int32(type->id), arg_oid(action->author.owner),
		arg_short_id(action->author.version_id), arg_short_id(action->author.origin_id),
		arg_int32(action->depth), arg_int32(action->attempts),
		arg_int32(action->earlier_attempts), arg_int32(type->priority),
		arg_bool(action->has_fallen_due), arg_text(status_name(action->status)),
		arg_text(lane_of(action)), {JSONBOID, action->arguments, false},
		arg_pointer(JSONBOID, action->result), arg_text(action->error));

	if (ItemPointerIsValid(&action->place))
		catalog_update("action", &action->place, values);
	else if (new_rows != NULL)
		incoming_add(new_rows, values);
	else
		catalog_insert("action", values);

	if ((type->target == TARGET_NOTIFY && action->status == ACTION_PENDING) ||
		(type->target == TARGET_BROADCAST && action->status == ACTION_SUCCEEDED))
		notify(action);
}

static AuditEntry
entry_about(const Action *action, const char *kind, Jsonb *data, const Change *change)
{
	return (AuditEntry){.kind = kind,
						.at = change->at,
						.since = change->at,
						.author = action->author,
						.schema = action->type->schema,
						.name = action->type->name,
						.data = data,
						.actor = change->actor,
						.run_id = action->run_id,
						.action_id = action->id,
						.cause_id = action->cause_id};
}

void
action_audit(const Action *action, const char *kind, Jsonb *data, const Change *change)
{
	AuditEntry entry = entry_about(action, kind, data, change);

	change->recorder->record(change->recorder, &entry);
}

/* A time past the end of the calendar could be stored, but not dumped. */
void
action_set_expiry(Action *action)
{
	Duration expires = action->type->expires;
	TimestampTz expiry = time_add(action->due_at, expires - action->lag);

	action->expires_at =
		expires == UNBOUNDED || expiry >= END_TIMESTAMP ? DT_NOEND : expiry;
}

void
action_set_due(Action *action, TimestampTz due, const Change *change)
{
	AuditEntry entry =
		entry_about(action, "issued", DatumGetJsonbP(action->arguments), change);

	entry.at = entry.since = due;
	change->recorder->record(change->recorder, &entry);
	action->cause_id = entry.id;
	action->due_at = due;
	action_set_expiry(action);
}

void
action_change(Action *action, ActionStatus status, const Change *change)
{
	action->status = status;
	action->wake_at = DT_NOEND;
	action_audit(action, status_name(status),
				 particulars(arg_text("attempt"), arg_short_id(action->attempts),
							 arg_text("result"), arg_pointer(JSONBOID, action->result),
							 arg_text("error"), arg_text(action->error),
							 arg_text("reason"), arg_text(change->reason)),
				 change);
}

/* Begins an attempt. */
void
action_deliver(Action *action, Duration lease, const Change *change)
{
	action->attempts++;
	action->error = NULL;
	action->result = NULL;
	action_change(action, ACTION_DELIVERED, change);
	action->wake_at = time_add(GetCurrentTimestamp(), lease);
}

/* Doubles from a second, less up to a quarter by chance. */
Duration
action_pause(const Action *action)
{
	int doublings = Min(action->attempts - action->earlier_attempts - 1, MAX_DOUBLINGS);
	double full = (double) (USECS_PER_SEC << Max(doublings, 0));

	return (Duration) (full * (1 - pg_prng_double(&pg_global_prng_state) / 4));
}

/* Ends an attempt, and the action too if no more are to be made. */
void
action_fail(Action *action, const char *error, Duration pause, const Change *change)
{
	action->error = clip_message(error);
	if (pause == NO_RETRY || action->type->is_dropped ||
		action->attempts - action->earlier_attempts > action->type->retries)
	{
		action_change(action, ACTION_FAILED, change);
		return;
	}
	action_change(action, ACTION_SCHEDULED, change);
	action->wake_at = time_add(GetCurrentTimestamp(), pause);
}

/* Returns whether it is the wall clock. */
static bool
read_clock(TimestampTz *time)
{
	DetectorReport report = registry_peek().report;

	if (report.is_valid)
	{
		bool is_started = report.clock_epoch != 0 && report.clock != DT_NOBEGIN;

		*time = is_started ? report.clock : GetCurrentTimestamp();
		return report.clock_epoch == 0;
	}

	const Field *row =
		catalog_row("SELECT deal_private.present_time(), deal_private.clock_epoch() = 0",
					NO_ARGUMENTS);

	*time = DatumGetTimestampTz(row[0].value);
	return DatumGetBool(row[1].value);
}

Change
change_by(Oid actor, const char *reason)
{
	Change change = {
		.recorder = &audit_recorder, .actor = actor, .reason = clip_message(reason)};

	change.is_wall_clock = read_clock(&change.at);
	return change;
}

/* Stores an action, and tells the detector. */
void
action_publish(Action *action)
{
	ActionRecord record = {action->id, action->type->id, action->status, action->wake_at};

	action_store(action, NULL);
	log_append(ITEM_ACTION, &record, sizeof(record));
}

static Duration
lease_for(const ActionType *type, const Claim *claim)
{
	if (type->target == TARGET_NOTIFY)
		return Min(claim->lease, type->timeout);
	return time_add(type->timeout, COURIER_GRACE);
}

/* Even while the detector is away, nothing stale is handed out. */
static bool
is_claimable(const Action *action, const Change *change)
{
	return action->status == ACTION_PENDING && !action->is_outdated &&
		   !(change->is_wall_clock && action->expires_at <= change->at);
}

/* Delivers the first pending actions of a lane that nobody else is claiming. */
List *
action_claim(const Claim *claim, const Change *change)
{
	RowScan scan =
		row_scan_begin("action_queue", F_TEXTEQ, CStringGetTextDatum(claim->lane));
	Gatherer audit = audit_gatherer();
	Change gathered = *change;
	List *claimed = NIL;
	StoredRow row;

	gathered.recorder = &audit.recorder;
	while (list_length(claimed) < claim->max_count && row_scan_next(&scan, &row))
	{
		const ActionType *type =
			catalog_action_type(DatumGetInt32(row.fields[COLUMN_TYPE_ID].value));

		if ((claim->wants != NULL && !claim->wants(type)) ||
			!row_scan_lock(&scan, LockWaitSkip, &row))
			continue;

		Action action = action_from_row(row.fields);

		if (!is_claimable(&action, change))
			continue;
		action.place = row.place;
		action_deliver(&action, lease_for(type, claim), &gathered);
		action_publish(&action);
		claimed = lappend(claimed, copy_of(action));
	}
	row_scan_end(&scan);
	catalog_insert_all("audit", &audit.entries);
	return claimed;
}

static int
compare_urgency(const ListCell *left, const ListCell *right)
{
	const Action *a = lfirst(left);
	const Action *b = lfirst(right);

	if (a->type->priority != b->type->priority)
		return a->type->priority > b->type->priority ? -1 : 1;
	if (a->due_at != b->due_at)
		return a->due_at < b->due_at ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

/* For hooks or for URLs, the first pending action of each type, most urgent first. */
List *
action_lane_heads(const char *target)
{
	List *heads = NIL;
	ListCell *cell;
	StoredRow row;

	foreach(
		cell,
		catalog_query(
			"SELECT id FROM deal_private.action_type WHERE target = $1 AND NOT is_dropped",
			ARGUMENTS(arg_text(target))))
	{
		const ActionType *type =
			catalog_action_type(DatumGetInt32(((Field *) lfirst(cell))->value));
		RowScan scan = row_scan_begin("action_queue", F_TEXTEQ,
									  CStringGetTextDatum(type_lane(type)));

		if (row_scan_next(&scan, &row))
		{
			Action head = action_from_row(row.fields);

			heads = lappend(heads, copy_of(head));
		}
		row_scan_end(&scan);
	}
	list_sort(heads, compare_urgency);
	return heads;
}
