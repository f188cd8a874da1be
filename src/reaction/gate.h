/*
 * gate.h
 *	  ONCE PER: which keys are busy or cooling down.
 */
#ifndef DEAL_GATE_H
#define DEAL_GATE_H

#include "nodes/pg_list.h"
#include "utils/hsearch.h"
#include "utils/jsonb.h"

#include "common/times.h"

typedef struct GateKey
{
	Jsonb *key;
	TimestampTz accepted_at; /* the time of its last accepted match */
	int nruns;

	/* matches held back and not yet reported */
	int64 nheld;
	TimestampTz first_held;
	TimestampTz last_held;
} GateKey;

typedef struct Gate
{
	Duration cooldown;
	Duration memory; /* how long after its time a match can still matter */
	HTAB *keys;
	long sweep_size;
	List *held; /* keys with something to report */
	MemoryContext context;
} Gate;

extern Gate *gate_create(Duration cooldown, Duration max_age);
extern bool gate_admits(Gate *gate, Jsonb *key, TimestampTz at);
extern GateKey *gate_accept(Gate *gate, Jsonb *key, TimestampTz at, TimestampTz now);
extern void gate_occupy(Gate *gate, Jsonb *key, TimestampTz now);
extern void gate_release(Gate *gate, Jsonb *key);
extern TimestampTz gate_forget_time(const Gate *gate, const GateKey *key);

#endif
