/*
 * fold.h
 *	  The everyday aggregates, computed without the executor.
 */
#ifndef DEAL_FOLD_H
#define DEAL_FOLD_H

#include "engine/store.h"

typedef struct FoldInput
{
	int slot;
	bool is_cached; /* in the store's entries */
} FoldInput;

/* Returns false for a NULL result. */
typedef bool (*FoldFunction)(Entries entries, FoldInput input, Datum *result);

extern FoldFunction fold_for(Oid aggregate);

#endif
