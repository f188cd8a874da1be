/*
 * audit.h
 *	  Entries of the audit log that come from rules.
 */
#ifndef DEAL_AUDIT_H
#define DEAL_AUDIT_H

#include "catalog/definitions.h"
#include "catalog/query.h"

typedef struct AuditEntry
{
	const char *kind;
	TimestampTz at;
	TimestampTz since;
	const RuleVersion *rule;
	const char *schema; /* and name of the event or action concerned, or NULL */
	const char *name;
	Jsonb *data;

	/* 0 or NULL where they do not apply */
	int64 run_id;
	int64 action_id;
	int64 cause_id; /* the entry that led to this one */
	bytea *rows;	/* see causes.c */
} AuditEntry;

extern void audit_add(Incoming *entries, int64 id, const AuditEntry *entry);
extern void audit_flush(Incoming *entries);
extern void audit_table_note(int32 event_id, const char *kind, TimestampTz at,
							 Jsonb *data);

#endif
