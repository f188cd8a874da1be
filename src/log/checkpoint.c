/*
 * checkpoint.c
 *	  Keeping a rule's state in a table.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/table.h"
#include "log/checkpoint.h"

#define PARTS_PER_FETCH 64

typedef struct Writing
{
	int32 rule_id;
	int32 nparts;
	Size size;
} Writing;

static void
write_part(Batch *batch, void *argument)
{
	Writing *writing = argument;

	catalog_insert("checkpoint",
				   ARGUMENTS(arg_int32(writing->rule_id), arg_int32(writing->nparts),
							 {BYTEAOID, batch_datum(batch), false}));
	writing->nparts++;
	writing->size += batch->bytes.len;
}

void
checkpoint_delete(int32 rule_id)
{
	(void) catalog_query("DELETE FROM deal_private.checkpoint WHERE rule_id = $1",
						 ARGUMENTS(arg_int32(rule_id)));
}

/* Replaces a rule's checkpoint, and returns its size. */
Size
checkpoint_write(Rule *rule)
{
	Writing writing = {.rule_id = rule->id};

	checkpoint_delete(rule->id);
	rule_save(rule, write_part, &writing);
	return writing.size;
}

/* Returns the checkpoint's size. */
Size
checkpoint_load(Rule *rule)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "deal checkpoint",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(memory);
	Size size = 0;
	List *parts;
	ListCell *cell;

	for (int32 next = 0;; next += PARTS_PER_FETCH)
	{
		parts = catalog_query(
			"SELECT batch FROM deal_private.checkpoint"
			" WHERE rule_id = $1 AND part >= $2 AND part < $3 ORDER BY part",
			ARGUMENTS(arg_int32(rule->id), arg_int32(next),
					  arg_int32(next + PARTS_PER_FETCH)));
		if (parts == NIL)
			break;
		foreach(cell, parts)
		{
			Datum batch = ((Field *) lfirst(cell))->value;

			rule_restore(rule, batch);
			size += VARSIZE_ANY(DatumGetPointer(batch));
		}
		MemoryContextReset(memory);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextDelete(memory);
	return size;
}
