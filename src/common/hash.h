/*
 * hash.h
 *	  The usual kind of hash table.
 */
#ifndef DEAL_HASH_H
#define DEAL_HASH_H

#include "utils/hsearch.h"
#include "utils/memutils.h"

/* Its keys are compared as bytes. */
static inline HTAB *
hash_create_in(MemoryContext memory, const char *name, Size key_size, Size entry_size)
{
	HASHCTL control = {.keysize = key_size, .entrysize = entry_size, .hcxt = memory};

	return hash_create(name, 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

#endif
