/*
 * calls.h
 *	  Typed values for SQL statements, rows and functions.
 */
#ifndef DEAL_CALLS_H
#define DEAL_CALLS_H

#include "catalog/pg_type.h"
#include "nodes/pg_list.h"

#include "common/times.h"

typedef struct Argument
{
	Oid type; /* InvalidOid ends a list */
	Datum value;
	bool is_null;
} Argument;

#define ARGUMENTS(...) ((const Argument[]){__VA_ARGS__, {InvalidOid, 0, false}})
#define NO_ARGUMENTS ((const Argument[]){{InvalidOid, 0, false}})

#define arg_bool(value) ((Argument){BOOLOID, BoolGetDatum(value), false})
#define arg_int32(value) ((Argument){INT4OID, Int32GetDatum(value), false})
#define arg_int64(value) ((Argument){INT8OID, Int64GetDatum(value), false})
#define arg_oid(value) ((Argument){OIDOID, ObjectIdGetDatum(value), false})
#define arg_time(value) ((Argument){TIMESTAMPTZOID, Int64GetDatum(value), false})

/* These make a NULL of a null pointer or a zero id. */
extern Argument arg_pointer(Oid type, const void *pointer);
extern Argument arg_text(const char *string);
extern Argument arg_id(int64 id);
extern Argument arg_short_id(int32 id);

extern Argument arg_duration(Duration length);
extern Argument arg_int32_array(const List *integers);
extern Argument arg_int64_array(const int64 *values, int count);

typedef struct Unpacked
{
	int count;
	Oid types[FUNC_MAX_ARGS];
	Datum values[FUNC_MAX_ARGS];
	bool nulls[FUNC_MAX_ARGS];
} Unpacked;

extern void arguments_unpack(const Argument *arguments, Unpacked *unpacked);
extern Datum call_polymorphic(Oid function, Oid result_type, const Argument *arguments);

#endif
