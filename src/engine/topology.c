/*
 * topology.c
 *	  How lateness and spans pass along chains of rules.
 *
 * A derived event's time is stretched to the end of its windows, so it is
 * decided no later after that time than its rule's sources may be late.  Its
 * stream therefore inherits the greatest lateness upstream, and nothing more.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "engine/rule.h"
#include "language/temporal.h"

static void resolve_rule(Rule *rule);

static void
resolve_stream(Stream *stream)
{
	ListCell *cell;

	if (stream->is_resolved)
		return;
	stream->lateness = stream->own_lateness;
	stream->derived_span = 0;
	stream->rank = 0;
	foreach(cell, stream->producers)
	{
		Rule *producer = lfirst(cell);

		resolve_rule(producer);
		stream->lateness = Max(stream->lateness, producer->lateness);
		stream->derived_span = Max(stream->derived_span, producer->span);
		stream->rank = Max(stream->rank, producer->rank + 1);
	}
	stream->is_resolved = true;
}

/* Nothing else bounds how long the rows of a user's own table last. */
static Duration
longest_event(const Stream *stream, const EventTable *table)
{
	if (table->since_column == NULL)
		return 0;
	return table->is_derived ? stream->derived_span
							 : Max(stream->derived_span, stream->max_age);
}

/*
 * The windows of NOT and COLLECT are kept for one wait longer than rows that
 * come on time need, so that a late row still finds at its conclusion whatever
 * was there when it arrived.
 */
static Duration
keep_time(const Rule *rule, const Timing *timing, int atom)
{
	Duration keep = 0;

	for (int user = atom; user < rule->plan->natoms; user++)
		if (rule->atoms[user].keeper == atom)
			keep = Max(keep, time_add(timing->keep[user], rule->lateness));
	if (rule->plan->waiting & ATOM_BIT(atom))
		keep = time_add(keep, time_add(timing->wait, rule->delay));
	return keep;
}

static void
retime(Rule *rule, Duration *setting, Duration value)
{
	rule->is_retimed |= *setting != value;
	*setting = value;
}

static void
apply_timing(Rule *rule, const Timing *timing)
{
	Duration delay = 0;
	Duration lateness = 0;
	ListCell *cell;

	foreach_atom(atom, rule->plan, rule->plan->positives | rule->plan->waiting)
	{
		Duration own =
			time_add(rule->atoms[atom].stream->lateness, timing->overhang[atom]);

		lateness = Max(lateness, own);
		if (rule->plan->waiting & ATOM_BIT(atom))
			delay = Max(delay, own);
	}
	retime(rule, &rule->delay, delay);
	retime(rule, &rule->lateness, lateness);

	rule->span = timing->span;
	rule->reach = time_add(timing->wait, lateness);
	rule->arena = arena_for(rule->engine->arenas, rule->reach);
	for (int atom = 0; atom < rule->plan->natoms; atom++)
		foreach(cell, rule->atoms[atom].stores)
		{
			Store *store = &((KeyedStore *) lfirst(cell))->store;

			retime(rule, &store->keep, keep_time(rule, timing, atom));
			store->arena = arena_for(rule->engine->arenas, store->keep);
			rule->reach = Max(rule->reach, store->keep);
		}
}

static void
resolve_rule(Rule *rule)
{
	Duration spans[MAX_ATOMS] = {0};
	Timing timing;

	if (rule->is_resolved)
		return;
	check_stack_depth();
	rule->rank = 0;
	foreach_atom(atom, rule->plan, rule->plan->positives | rule->plan->waiting)
	{
		Stream *stream = rule->atoms[atom].stream;

		resolve_stream(stream);
		spans[atom] = longest_event(stream, rule->plan->atoms[atom].table);
		rule->rank = Max(rule->rank, stream->rank);
	}
	temporal_timing(rule->plan, spans, &timing);
	apply_timing(rule, &timing);
	rule->is_resolved = true;
}

/* Brings everything in line with the present rules and tables. */
void
topology_refresh(Engine *engine)
{
	HASH_SEQ_STATUS scan;
	dlist_iter rules;
	Stream *stream;

	/* The timers' order is about to change. */
	pairingheap_reset(&engine->timers);
	dlist_foreach(rules, &engine->rules)
	{
		Rule *rule = dlist_container(Rule, node, rules.cur);

		rule->is_resolved = rule->is_scheduled = false;
	}

	hash_seq_init(&scan, engine->streams);
	while ((stream = hash_seq_search(&scan)) != NULL)
	{
		stream->is_resolved = false;
		if (stream->is_stale)
			stream_refresh(engine, stream);
	}
	hash_seq_init(&scan, engine->streams);
	while ((stream = hash_seq_search(&scan)) != NULL)
		resolve_stream(stream);

	dlist_foreach(rules, &engine->rules)
	{
		Rule *rule = dlist_container(Rule, node, rules.cur);

		resolve_rule(rule);
		engine_schedule(engine, rule);
	}
	engine->is_stale = false;
}
