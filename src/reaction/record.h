/*
 * record.h
 *	  Evaluating the columns of a detection or the arguments of an action.
 */
#ifndef DEAL_RECORD_H
#define DEAL_RECORD_H

#include "utils/jsonb.h"

#include "engine/rule.h"

typedef struct Record
{
	TupleDesc descriptor;
	Formula *formulas;

	/* the latest result */
	HeapTuple tuple;
	Jsonb *data;
} Record;

extern void record_init(Record *record, const List *outputs);
extern void record_evaluate(Record *record, Rule *rule);

#endif
