/*
 * packer.h
 *	  Turning a table's tuples into self-contained rows.
 */
#ifndef DEAL_PACKER_H
#define DEAL_PACKER_H

#include "access/htup_details.h"
#include "fmgr.h"

#include "common/event_table.h"
#include "rows/layout.h"

typedef struct Packer
{
	Layout layout;
	TupleDesc source;
	TupleDesc packed;	/* source, with text in place of local types */
	FmgrInfo *printers; /* for those columns; NULL if there are none */
	MemoryContext scratch;
} Packer;

extern Packer *packer_create(const EventTable *table, TupleDesc descriptor);
extern int use_portable_output(void);
extern HeapTuple packer_rebuild(Packer *packer, HeapTuple tuple);

/* The row points into the tuple, or into memory that the next call reuses. */
static inline Row
packer_pack(Packer *packer, HeapTuple tuple)
{
	if (unlikely(packer->printers != NULL || HeapTupleHasExternal(tuple) ||
				 (int) HeapTupleHeaderGetNatts(tuple->t_data) != packer->layout.ncolumns))
		tuple = packer_rebuild(packer, tuple);

	return (Row){.nulls = HeapTupleHasNulls(tuple) ? tuple->t_data->t_bits : NULL,
				 .data = (const char *) tuple->t_data + tuple->t_data->t_hoff,
				 .size = tuple->t_len - tuple->t_data->t_hoff};
}

#endif
