/*
 * ledger.h
 *	  Making durable what rules do.
 */
#ifndef DEAL_LEDGER_H
#define DEAL_LEDGER_H

#include "reaction/reactor.h"

struct Ledger
{
	/* for the current cycle; the detector reads and clears them */
	Batch derived;
	bool has_written;
	bool has_issued;

	/* waiting to be inserted */
	MemoryContext memory;
	Incoming entries;
	Incoming runs;
	Incoming actions;
	Incoming acceptances;
	List *targets;
	List *counted;
};

extern Ledger *ledger_create(void);
extern int64 ledger_audit(Ledger *ledger, const AuditEntry *entry);
extern void ledger_note(Ledger *ledger, int32 event_id, const char *kind, TimestampTz at,
						Jsonb *data);
extern void ledger_store(Ledger *ledger, Reaction *reaction, HeapTuple tuple,
						 const Match *match);
extern void ledger_journal(Ledger *ledger, const Event *event, TimestampTz now);
extern void ledger_start_run(Ledger *ledger, const Reaction *reaction, int64 run_id,
							 Jsonb *key);
extern void ledger_issue(Ledger *ledger, const AuditEntry *issued, int64 audit_id,
						 const ActionType *action, TimestampTz expiry);
extern void ledger_accept(Ledger *ledger, const Reaction *reaction, const GateKey *key);
extern void ledger_count(Ledger *ledger, Reaction *reaction);

extern void ledger_flush(Ledger *ledger);
extern void ledger_flush_if_full(Ledger *ledger);

extern void ledger_load_gate(Reaction *reaction, TimestampTz now);
extern void ledger_end_action(Reactor *reactor, int64 run_id);

#endif
