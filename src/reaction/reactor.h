/*
 * reactor.h
 *	  An engine together with what its rules do about their matches.
 */
#ifndef DEAL_REACTOR_H
#define DEAL_REACTOR_H

#include "audit/audit.h"
#include "reaction/gate.h"
#include "reaction/target.h"

typedef struct Reactor Reactor;
typedef struct Ledger Ledger;

/* Since they were last stored. */
typedef struct Counters
{
	int64 matches;
	int64 suppressed;
	int64 errors;
	char *last_error;
	bool is_listed; /* in the ledger */
} Counters;

/* One rule in a reactor. */
typedef struct Reaction
{
	Reactor *reactor;
	const RuleVersion *version;
	Rule *rule; /* NULL if it could not be compiled */
	MemoryContext memory;

	Formula key;
	Gate *gate;
	Record *records; /* the detection's columns, or each step's arguments */
	Target *target;
	Counters counters;

	/* for the detector */
	int64 checkpoint_cycle; /* 0 if it has none */
	Size checkpoint_size;
	int64 events_reported;
} Reaction;

/* Takes the entries of a dry run, with the time of the match that made them. */
typedef void (*EntryListener)(const AuditEntry *entry, TimestampTz at, void *argument);

struct Reactor
{
	Sink sink;
	Engine *engine;
	HTAB *reactions; /* by rule id */
	List *targets;

	Ledger *ledger; /* or NULL for a dry run, and: */
	EntryListener listener;
	void *listener_argument;
};

extern Reactor *reactor_create(void);
extern Reactor *reactor_create_dry(EntryListener listener, void *argument);
extern Reaction *reactor_add(Reactor *reactor, int32 version_id);
extern Reaction *reactor_find(const Reactor *reactor, int32 rule_id);
extern void reactor_remove(Reactor *reactor, int32 rule_id);
extern void reactor_flush(Reactor *reactor);

/* Visits the reactions whose rules are attached. */
#define foreach_reaction(reaction, reactor) \
	for (Reaction *reaction = reactor_next(reactor, NULL); (reaction) != NULL; \
		 (reaction) = reactor_next(reactor, reaction))

extern Reaction *reactor_next(const Reactor *reactor, const Reaction *previous);

/* in react.c */
extern void react_to_match(Sink *sink, Rule *rule, const Match *match);
extern void react_to_error(Reaction *reaction, const ErrorData *error, Match span,
						   bytea *rows);
extern void react_to_held(Reaction *reaction);

#endif
