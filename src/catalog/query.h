/*
 * query.h
 *	  Running SQL on deal's own tables.
 */
#ifndef DEAL_QUERY_H
#define DEAL_QUERY_H

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"

#include "common/persona.h"
#include "common/times.h"

#define PRIVATE_SCHEMA "deal_private"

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

extern Argument arg_duration(Duration length);
extern Argument arg_int32_array(const List *integers);
extern Argument arg_int64_array(const int64 *values, int count);

/* A row of a result is an array of these, in the caller's memory context. */
typedef NullableDatum Field;

extern char *field_text(Field field);
extern Duration field_duration(Field field);
extern Datum *field_array(Field field, int *count);

/* Rows that a statement reads as the table "incoming". */
typedef struct Incoming
{
	TupleDesc descriptor;
	List *tuples;
} Incoming;

extern void incoming_add(Incoming *incoming, const Argument *values);

extern List *query_run(SPIPlanPtr *plan, const char *sql, const Argument *arguments,
					   const Incoming *incoming, bool is_read_only);

/* These run as the extension's owner.  The SQL must be a string literal. */
extern List *catalog_query(const char *sql, const Argument *arguments);
extern Field *catalog_row(const char *sql, const Argument *arguments);
extern List *catalog_read(const char *sql, const Argument *arguments);
extern void catalog_load(const char *sql, Incoming *incoming);

extern SavedIdentity catalog_become_owner(void);
extern Oid catalog_relation(const char *name);
extern int64 catalog_next_id(const char *sequence);
extern void catalog_insert(const char *table, const Argument *values);

#endif
