/*
 * agenda.h
 *	  One rule's matches that wait for their windows to close.
 */
#ifndef DEAL_AGENDA_H
#define DEAL_AGENDA_H

#include "lib/pairingheap.h"

#include "engine/event.h"

typedef struct Waiting
{
	union
	{
		struct Waiting *next;
		pairingheap_node node;
	};
	TimestampTz due;
	uint64 serial;
	uint64 key;							  /* see lookahead.c */
	Event *events[FLEXIBLE_ARRAY_MEMBER]; /* of the positive atoms, in order */
} Waiting;

typedef struct Agenda
{
	Waiting *head;
	Waiting *tail;
	pairingheap stragglers;
	uint64 next_serial;
	int64 count;
} Agenda;

extern void agenda_init(Agenda *agenda);
extern void agenda_add(Agenda *agenda, Waiting *waiting);
extern Waiting *agenda_first(const Agenda *agenda);
extern Waiting *agenda_take(Agenda *agenda);

#endif
