/*
 * gate.c
 *	  ONCE PER: which keys are busy or cooling down.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"

#include "common/compat.h"
#include "reaction/gate.h"

#define MIN_SWEEP_SIZE 1024

static uint32
hash_key(const void *key, Size size)
{
	return DatumGetUInt32(
		DirectFunctionCall1(jsonb_hash, JsonbPGetDatum(*(Jsonb **) key)));
}

static int
compare_keys(const void *a, const void *b, Size size)
{
	return compareJsonbContainers(&(*(Jsonb **) a)->root, &(*(Jsonb **) b)->root);
}

/* The gate lives in the current memory context. */
Gate *
gate_create(Duration cooldown, Duration max_age)
{
	HASHCTL control = {.keysize = sizeof(Jsonb *),
					   .entrysize = sizeof(GateKey),
					   .hash = hash_key,
					   .match = compare_keys,
					   .hcxt = CurrentMemoryContext};
	Gate *gate = palloc0(sizeof(Gate));

	gate->cooldown = cooldown;
	gate->memory = cooldown > 0 ? cooldown + max_age : 0;
	gate->keys = hash_create("deal keys", 16, &control,
							 HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	gate->sweep_size = MIN_SWEEP_SIZE;
	gate->context = CurrentMemoryContext;
	return gate;
}

/* After this its cooldown can hold nothing back. */
TimestampTz
gate_forget_time(const Gate *gate, const GateKey *key)
{
	return time_add(key->accepted_at, gate->memory);
}

static void
hold(Gate *gate, GateKey *key, TimestampTz at)
{
	if (key->nheld++ == 0)
	{
		MemoryContext previous = MemoryContextSwitchTo(gate->context);

		gate->held = lappend(gate->held, key);
		key->first_held = key->last_held = at;
		MemoryContextSwitchTo(previous);
	}
	key->first_held = Min(key->first_held, at);
	key->last_held = Max(key->last_held, at);
}

/* Counts the match as held back if the answer is no. */
bool
gate_admits(Gate *gate, Jsonb *key, TimestampTz at)
{
	GateKey *known = hash_search(gate->keys, &key, HASH_FIND, NULL);

	if (known == NULL)
		return true;
	if (known->nruns == 0 &&
		(gate->cooldown == 0 || time_add(known->accepted_at, gate->cooldown) <= at))
		return true;
	hold(gate, known, at);
	return false;
}

static void
sweep(Gate *gate, TimestampTz now)
{
	HASH_SEQ_STATUS scan;
	GateKey *known;

	hash_seq_init(&scan, gate->keys);
	while ((known = hash_seq_search(&scan)) != NULL)
		if (known->nheld == 0 && known->nruns == 0 && gate_forget_time(gate, known) < now)
		{
			Jsonb *key = known->key;

			(void) hash_search(gate->keys, &key, HASH_REMOVE, NULL);
			pfree(key);
		}
	gate->sweep_size = Max(2 * hash_get_num_entries(gate->keys), MIN_SWEEP_SIZE);
}

static GateKey *
enter_key(Gate *gate, Jsonb *key, TimestampTz now)
{
	bool is_found;

	if (hash_get_num_entries(gate->keys) >= gate->sweep_size)
		sweep(gate, now);

	GateKey *known = hash_search(gate->keys, &key, HASH_ENTER, &is_found);

	if (!is_found)
		*known = (GateKey){.key = memcpy(MemoryContextAlloc(gate->context, VARSIZE(key)),
										 key, VARSIZE(key)),
						   .accepted_at = DT_NOBEGIN};
	return known;
}

/* Starts a key's cooldown. */
GateKey *
gate_accept(Gate *gate, Jsonb *key, TimestampTz at, TimestampTz now)
{
	GateKey *known = enter_key(gate, key, now);

	known->accepted_at = at;
	return known;
}

/* A run has the key, until gate_release(). */
void
gate_occupy(Gate *gate, Jsonb *key, TimestampTz now)
{
	enter_key(gate, key, now)->nruns++;
}

void
gate_release(Gate *gate, Jsonb *key)
{
	GateKey *known = hash_search(gate->keys, &key, HASH_FIND, NULL);

	if (known != NULL && known->nruns > 0)
		known->nruns--;
}
