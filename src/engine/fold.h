/*
 * fold.h
 *	  The everyday aggregates, computed without the executor.
 */
#ifndef DEAL_FOLD_H
#define DEAL_FOLD_H

#include "engine/store.h"

/* Returns false for a NULL result. */
typedef bool (*FoldFunction)(Entries entries, int slot, Datum *result);

extern FoldFunction fold_for(Oid aggregate);

#endif
