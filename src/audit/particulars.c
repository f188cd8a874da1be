/*
 * particulars.c
 *	  Building the jsonb of audit entries.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"

#include "audit/particulars.h"

#define MAX_PARTICULARS 8

/* An error message can quote a value of any size. */
#define MAX_MESSAGE_LENGTH 4096

char *
clip_message(const char *message)
{
	if (message == NULL)
		return NULL;
	return pnstrdup(message,
					pg_mbcliplen(message, (int) strnlen(message, MAX_MESSAGE_LENGTH + 1),
								 MAX_MESSAGE_LENGTH));
}

/* Leaves out the names whose value is NULL. */
Jsonb *
particulars_build(const Argument *pairs)
{
	Argument present[2 * MAX_PARTICULARS + 1] = {0};
	int count = 0;

	for (; OidIsValid(pairs->type); pairs += 2)
		if (!pairs[1].is_null)
		{
			present[count++] = pairs[0];
			present[count++] = pairs[1];
		}
	return DatumGetJsonbP(call_polymorphic(F_JSONB_BUILD_OBJECT_ANY, JSONBOID, present));
}

Jsonb *
particulars_of_error(const ErrorData *error)
{
	return particulars(arg_text("sqlstate"),
					   arg_text(unpack_sql_state(error->sqlerrcode)), arg_text("message"),
					   arg_text(clip_message(error->message)), arg_text("detail"),
					   arg_text(clip_message(error->detail)), arg_text("context"),
					   arg_text(clip_message(error->context)));
}

/* May run users' casts to json. */
Jsonb *
particulars_of_tuple(HeapTuple tuple, TupleDesc blessed)
{
	Argument record = {RECORDOID, heap_copy_tuple_as_datum(tuple, blessed), false};

	return DatumGetJsonbP(call_polymorphic(F_TO_JSONB, JSONBOID, ARGUMENTS(record)));
}
