/*
 * particulars.h
 *	  Building the jsonb of audit entries.
 */
#ifndef DEAL_PARTICULARS_H
#define DEAL_PARTICULARS_H

#include "catalog/query.h"

/* Names and values in turn, as for jsonb_build_object(). */
#define particulars(...) particulars_build(ARGUMENTS(__VA_ARGS__))

extern char *clip_message(const char *message);
extern Jsonb *particulars_build(const Argument *pairs);
extern Jsonb *particulars_of_error(const ErrorData *error);
extern Jsonb *particulars_of_tuple(HeapTuple tuple, TupleDesc blessed);

#endif
