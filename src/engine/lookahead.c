/*
 * lookahead.c
 *	  Fetching what an event will need into the cache, a few events early.
 *
 * A large store costs a chain of cache misses for each event: the key's bucket,
 * its entries, and the event that expires.  That is most of the time of a rule
 * that keeps every row.  So such events wait in a short queue, and each link of
 * the chain is prefetched as they move along it.  Nothing here affects a result.
 */
#include "postgres.h"

#include "engine/rule.h"

/* Smaller stores stay in the cache by themselves. */
#define MIN_LARGE_STORE 2048
#define REVIEW_PERIOD	4096

static void
consider(Stream *stream, AtomState *atom, Key *key, const Store *store)
{
	if (key->is_native && store->nevents >= MIN_LARGE_STORE && stream->nlarge < MAX_HINTS)
		stream->large[stream->nlarge++] = (LargeStore){atom, key, store};
}

/* Finds the large stores that a stream's events go into, or first search. */
static void
review(Stream *stream)
{
	ListCell *cell;

	stream->nlarge = 0;
	stream->until_review = REVIEW_PERIOD;
	for (int i = 0; i < stream->unindexed.count; i++)
	{
		AtomState *atom = stream->unindexed.routes[i].atom;

		foreach (cell, atom->stores)
			consider(stream, atom, &((KeyedStore *) lfirst(cell))->key,
					 &((KeyedStore *) lfirst(cell))->store);
		if (atom->nsearches > 0 && (atom->rule->plan->positives & ATOM_BIT(atom->index)))
			consider(stream, atom, &atom->searches->key, atom->searches->store);
	}
}

static void
find_hints(const Stream *stream, Event *event, Queued *queued)
{
	queued->nhints = 0;
	for (const LargeStore *large = stream->large; large < stream->large + stream->nlarge;
		 large++)
	{
		const Predicate *filter = &large->atom->filter;
		Hint *hint = &queued->hints[queued->nhints];

		if (!native_filter(filter->tests, filter->ntests, event))
			continue;
		large->atom->rule->bound[large->atom->index] = event;
		if (key_compute(large->key, large->atom->rule, &hint->key) != VERDICT_YES)
			continue;
		hint->store = large->store;
		queued->nhints++;
	}
}

static inline void
prefetch(const Lookahead *lookahead, uint32 age, StoreDepth depth)
{
	const Queued *queued = &lookahead->queue[(lookahead->tail - 1 - age) % LOOKAHEAD_LENGTH];

	for (int i = 0; age < lookahead_count(lookahead) && i < queued->nhints; i++)
		store_prefetch(queued->hints[i].store, queued->hints[i].key, depth);
}

/* Queues an event, or returns false if it had best be acted on at once. */
bool
lookahead_add(Lookahead *lookahead, Stream *stream, Event *event)
{
	Queued *queued = &lookahead->queue[lookahead->tail % LOOKAHEAD_LENGTH];

	if (unlikely(--stream->until_review < 0))
		review(stream);
	if (stream->nlarge == 0 && lookahead_count(lookahead) == 0)
		return false;
	find_hints(stream, event, queued);
	if (queued->nhints == 0 && lookahead_count(lookahead) == 0)
		return false;

	queued->event = event_retain(event);
	lookahead->tail++;
	if (queued->nhints > 0)
		lookahead->last_hinted = lookahead->tail;

	prefetch(lookahead, 0, DEPTH_BUCKET);
	prefetch(lookahead, 3, DEPTH_ENTRIES);
	prefetch(lookahead, 5, DEPTH_OLDEST_EVENT);
	return true;
}

/* Waiting matches are a queue already; each call moves one step along it. */
void
lookahead_agenda(const Rule *rule)
{
	const Waiting *near = rule->agenda.head;

	if (rule->agenda.count < MIN_LARGE_STORE || near == NULL || near->next == NULL ||
		near->next->next == NULL)
		return;

	const Waiting *far = near->next->next;

	__builtin_prefetch(far->next);
	event_prefetch(far->events[0]);
	if (rule->foreseen != NULL)
	{
		store_prefetch(rule->foreseen->store, far->key, DEPTH_BUCKET);
		store_prefetch(rule->foreseen->store, near->key, DEPTH_ENTRIES);
	}
}
