/*
 * audit.c
 *	  Entries of the audit log that come from rules and actions.
 *
 * Each is written in the transaction of what it records.  Definitions write
 * their own entries, in SQL.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "audit/audit.h"

/* Gathers an entry for catalog_insert_all(), or without `entries` inserts it. */
void
audit_add(Incoming *entries, AuditEntry *entry)
{
	if (entry->id == 0)
		entry->id = catalog_next_id("audit_id");

	const Argument *values = ARGUMENTS(
		arg_int64(entry->id), arg_time(entry->at), arg_time(entry->since),
		arg_time(GetCurrentTimestamp()), arg_id(entry->run_id), arg_id(entry->action_id),
		arg_id(entry->cause_id), arg_short_id(entry->author.version_id),
		arg_short_id(entry->author.origin_id), arg_oid(entry->author.owner),
		arg_text(entry->kind), arg_text(entry->schema), arg_text(entry->name),
		arg_text(OidIsValid(entry->actor) ? GetUserNameFromId(entry->actor, true) : NULL),
		arg_pointer(JSONBOID, entry->data), arg_pointer(BYTEAOID, entry->rows));

	if (entries != NULL)
		incoming_add(entries, values);
	else
		catalog_insert("audit", values);
}

static void
record_at_once(Recorder *recorder, AuditEntry *entry)
{
	audit_add(NULL, entry);
}

Recorder audit_recorder = {record_at_once};

static void
gather(Recorder *recorder, AuditEntry *entry)
{
	audit_add(&((Gatherer *) recorder)->entries, entry);
}

Gatherer
audit_gatherer(void)
{
	return (Gatherer){.recorder = {gather}};
}

/* An entry about an event table, not about any one rule. */
void
audit_table_note(int32 event_id, const char *kind, TimestampTz at, Jsonb *data)
{
	(void) catalog_query("SELECT deal_private.audit_table($1, $2, $3, $4)",
						 ARGUMENTS(arg_int32(event_id), arg_text(kind), arg_time(at),
								   arg_pointer(JSONBOID, data)));
}
