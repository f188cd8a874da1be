/*
 * stream.c
 *	  An event table as the engine sees it, and the atoms that listen to it.
 *
 * Where many filters compare one column with a constant each, they are found
 * through a hash of those constants, so that an event costs only the rules
 * that it can match.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "engine/rule.h"

/* Fewer filters than this are quicker to try one by one. */
#define MIN_INDEXED 6

typedef struct Listeners
{
	uint64 key;
	List *atoms;
	char status;
} Listeners;

#define SH_PREFIX listeners
#define SH_ELEMENT_TYPE Listeners
#define SH_KEY_TYPE uint64
#define SH_KEY key
#define SH_HASH_KEY(table, k) murmurhash32((uint32) (k))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct ConstantIndex
{
	int slot;
	NativeKind kind;
	listeners_hash *listeners;
} ConstantIndex;

Stream *
stream_get(Engine *engine, int32 event_id)
{
	bool is_found;
	Stream *stream = hash_search(engine->streams, &event_id, HASH_ENTER, &is_found);

	if (!is_found)
		*stream = (Stream){.id = event_id, .max_age = MAX_DURATION, .has_history = true};
	return stream;
}

/* The slot in which this stream's events will carry an input's column. */
int
stream_slot(Engine *engine, Stream *stream, const Input *input)
{
	ListCell *cell;

	foreach(cell, stream->columns)
	{
		const UsedColumn *column = lfirst(cell);

		if (column->type == input->type && strcmp(column->name, input->column) == 0)
			return FIRST_COLUMN_SLOT + foreach_current_index(cell);
	}

	MemoryContext previous = MemoryContextSwitchTo(engine->memory);
	UsedColumn *column = palloc(sizeof(UsedColumn));

	*column = (UsedColumn){pstrdup(input->column), input->type, false};
	stream->columns = lappend(stream->columns, column);
	MemoryContextSwitchTo(previous);
	return FIRST_COLUMN_SLOT + list_length(stream->columns) - 1;
}

static void
want_columns(Stream *stream, const AtomState *atom)
{
	for (int i = 0; i < list_length(atom->rule->plan->inputs); i++)
	{
		Operand operand = atom->rule->operands[i];

		if (operand.atom == atom->index && operand.slot >= FIRST_COLUMN_SLOT)
			((UsedColumn *) list_nth(stream->columns, operand.slot - FIRST_COLUMN_SLOT))
				->is_wanted = true;
	}
}

static void
refresh_decoders(Engine *engine, Stream *stream)
{
	MemoryContext previous = MemoryContextSwitchTo(engine->memory);
	ListCell *cell;

	foreach(cell, stream->columns)
		((UsedColumn *) lfirst(cell))->is_wanted = false;
	foreach(cell, stream->subscribers)
		want_columns(stream, lfirst(cell));
	foreach(cell, stream->decoders)
		decoder_prepare(lfirst(cell), stream->columns);
	MemoryContextSwitchTo(previous);
}

static bool
is_indexable(const NativeTest *test)
{
	return test->orderings == ORDER_EQUAL && test->right.atom < 0 &&
		   (test->kind == NATIVE_INTEGER || test->kind == NATIVE_TEXT);
}

static Listeners *
listeners_for(ConstantIndex *index, const NativeTest *test)
{
	bool is_found;

	if (index->listeners == NULL)
		*index = (ConstantIndex){test->left.slot, test->kind,
								 listeners_create(CurrentMemoryContext, 16, NULL)};

	Listeners *listeners = listeners_insert(
		index->listeners, native_hash(test->kind, test->constant), &is_found);

	if (!is_found)
		listeners->atoms = NIL;
	return listeners;
}

/* The test on the column with the most different constants, if it has enough. */
static const NativeTest *
most_selective(const ConstantIndex *by_slot, const Predicate *filter)
{
	const NativeTest *best = NULL;
	uint32 most = MIN_INDEXED - 1;

	for (const NativeTest *test = filter->tests; test < filter->tests + filter->ntests;
		 test++)
		if (is_indexable(test) && by_slot[test->left.slot].listeners->members > most)
		{
			best = test;
			most = by_slot[test->left.slot].listeners->members;
		}
	return best;
}

static void
add_route(Stream *stream, ConstantIndex *by_slot, AtomState *atom)
{
	const NativeTest *test = most_selective(by_slot, &atom->filter);

	if (test == NULL)
	{
		stream->unindexed = lappend(stream->unindexed, atom);
		return;
	}

	Listeners *listeners = listeners_for(&by_slot[test->left.slot], test);

	listeners->atoms = lappend(listeners->atoms, atom);
	stream->indexes = list_append_unique_ptr(stream->indexes, &by_slot[test->left.slot]);
}

static void
build_routes(Stream *stream)
{
	int nslots = FIRST_COLUMN_SLOT + list_length(stream->columns);
	ConstantIndex *by_slot = palloc0(nslots * sizeof(ConstantIndex));
	ListCell *cell;

	foreach(cell, stream->subscribers)
	{
		const Predicate *filter = &((AtomState *) lfirst(cell))->filter;

		for (int i = 0; i < filter->ntests; i++)
			if (is_indexable(&filter->tests[i]))
				(void) listeners_for(&by_slot[filter->tests[i].left.slot],
									 &filter->tests[i]);
	}

	stream->unindexed = stream->indexes = NIL;
	stream->is_remembered = false;
	foreach(cell, stream->subscribers)
	{
		AtomState *atom = lfirst(cell);

		stream->is_remembered |= rule_has_state(atom->rule);
		if (!atom->rule->is_dormant)
			add_route(stream, by_slot, atom);
	}
}

/* Adapts to a change among the subscribers. */
void
stream_refresh(Engine *engine, Stream *stream)
{
	if (stream->routes == NULL)
		stream->routes =
			AllocSetContextCreate(engine->memory, "deal routes", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(stream->routes);

	MemoryContext previous = MemoryContextSwitchTo(stream->routes);

	build_routes(stream);
	MemoryContextSwitchTo(previous);
	refresh_decoders(engine, stream);
	stream->is_stale = false;
}

static inline void
offer(const List *atoms, Event *event)
{
	ListCell *cell;

	foreach(cell, atoms)
	{
		AtomState *atom = lfirst(cell);
		Rule *rule = atom->rule;

		rule->bound[atom->index] = event;
		if (predicate_test(&atom->filter, rule, rule->bound) == VERDICT_YES)
			rule_accept(atom, event);
	}
}

void
stream_dispatch(Stream *stream, Event *event)
{
	ListCell *cell;

	offer(stream->unindexed, event);
	foreach(cell, stream->indexes)
	{
		const ConstantIndex *index = lfirst(cell);

		if (event_nulls(event)[index->slot])
			continue;

		const Listeners *listeners = listeners_lookup(
			index->listeners, native_hash(index->kind, event->values[index->slot]));

		if (listeners != NULL)
			offer(listeners->atoms, event);
	}
}
