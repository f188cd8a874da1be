/*
 * audit.c
 *	  Entries of the audit log that come from rules.
 *
 * They are gathered and inserted many at a time, in the transaction of what they
 * record.  Definitions and deliveries write their own entries, in SQL.
 */
#include "postgres.h"

#include "audit/audit.h"

void
audit_add(Incoming *entries, int64 id, const AuditEntry *entry)
{
	const RuleVersion *rule = entry->rule;

	incoming_add(entries,
				 ARGUMENTS(arg_int64(id), arg_text(entry->kind), arg_time(entry->at),
						   arg_time(entry->since), arg_int32(rule->id),
						   arg_oid(rule->persona->role), arg_text(entry->schema),
						   arg_text(entry->name), arg_pointer(JSONBOID, entry->data),
						   arg_id(entry->run_id), arg_id(entry->action_id),
						   arg_id(entry->cause_id), arg_pointer(BYTEAOID, entry->rows)));
}

void
audit_flush(Incoming *entries)
{
	catalog_load("INSERT INTO deal_private.audit (id, kind, at, since, version_id, owner,"
				 " schema, name, data, run_id, action_id, cause_id, rows)"
				 " SELECT * FROM incoming",
				 entries);
}

/* An entry about an event table, not about any one rule. */
void
audit_table_note(int32 event_id, const char *kind, TimestampTz at, Jsonb *data)
{
	(void) catalog_query("SELECT deal_private.audit_table($1, $2, $3, $4)",
						 ARGUMENTS(arg_int32(event_id), arg_text(kind), arg_time(at),
								   arg_pointer(JSONBOID, data)));
}
