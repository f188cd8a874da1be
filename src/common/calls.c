/*
 * calls.c
 *	  Typed values for SQL statements, rows and functions.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "common/calls.h"

Argument
arg_pointer(Oid type, const void *pointer)
{
	return (Argument){type, PointerGetDatum(pointer), pointer == NULL};
}

Argument
arg_text(const char *string)
{
	return arg_pointer(TEXTOID, string != NULL ? cstring_to_text(string) : NULL);
}

Argument
arg_id(int64 id)
{
	return (Argument){INT8OID, Int64GetDatum(id), id == 0};
}

Argument
arg_short_id(int32 id)
{
	return (Argument){INT4OID, Int32GetDatum(id), id == 0};
}

Argument
arg_duration(Duration length)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = length;
	return arg_pointer(INTERVALOID, interval);
}

Argument
arg_int32_array(const List *integers)
{
	int count = list_length(integers);
	Datum *elements = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
		elements[i] = Int32GetDatum(list_nth_int(integers, i));
	return arg_pointer(INT4ARRAYOID,
					   construct_array(elements, count, INT4OID, 4, true, TYPALIGN_INT));
}

Argument
arg_int64_array(const int64 *values, int count)
{
	return arg_pointer(INT8ARRAYOID, construct_array((Datum *) values, count, INT8OID, 8,
													 true, TYPALIGN_DOUBLE));
}

void
arguments_unpack(const Argument *arguments, Unpacked *unpacked)
{
	int i;

	for (i = 0; OidIsValid(arguments[i].type); i++)
	{
		Assert(i < FUNC_MAX_ARGS);
		unpacked->types[i] = arguments[i].type;
		unpacked->values[i] = arguments[i].value;
		unpacked->nulls[i] = arguments[i].is_null;
	}
	unpacked->count = i;
}

/* Such functions learn their arguments' types from the expression that calls them. */
Datum
call_polymorphic(Oid function, Oid result_type, const Argument *arguments)
{
	LOCAL_FCINFO(fcinfo, FUNC_MAX_ARGS);
	FuncExpr *call = makeFuncExpr(function, result_type, NIL, InvalidOid, InvalidOid,
								  COERCE_EXPLICIT_CALL);
	FmgrInfo info;
	short count;

	for (count = 0; OidIsValid(arguments[count].type); count++)
	{
		Param *typed = makeNode(Param);

		typed->paramtype = arguments[count].type;
		call->args = lappend(call->args, typed);
		fcinfo->args[count] =
			(NullableDatum){arguments[count].value, arguments[count].is_null};
	}
	fmgr_info(function, &info);
	fmgr_info_set_expr((Node *) call, &info);
	InitFunctionCallInfoData(*fcinfo, &info, count, InvalidOid, NULL, NULL);
	return FunctionCallInvoke(fcinfo);
}
