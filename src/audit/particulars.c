/*
 * particulars.c
 *	  Building the jsonb of audit entries.
 *
 * PostgreSQL's converters learn their arguments' types from the expression that
 * calls them, so one is made up for them here.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"

#include "audit/particulars.h"

static Jsonb *
call_converter(Oid function, const Argument *arguments)
{
	LOCAL_FCINFO(fcinfo, FUNC_MAX_ARGS);
	FuncExpr *call = makeFuncExpr(function, JSONBOID, NIL, InvalidOid, InvalidOid,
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
	return DatumGetJsonbP(FunctionCallInvoke(fcinfo));
}

/* Leaves out the names whose value is NULL. */
Jsonb *
particulars_build(const Argument *pairs)
{
	Argument present[FUNC_MAX_ARGS + 1] = {0};
	int count = 0;

	for (; OidIsValid(pairs->type); pairs += 2)
		if (!pairs[1].is_null)
		{
			present[count++] = pairs[0];
			present[count++] = pairs[1];
		}
	return call_converter(F_JSONB_BUILD_OBJECT_ANY, present);
}

Jsonb *
particulars_of_error(const ErrorData *error)
{
	return particulars(
		arg_text("sqlstate"), arg_text(unpack_sql_state(error->sqlerrcode)),
		arg_text("message"), arg_text(error->message), arg_text("detail"),
		arg_text(error->detail), arg_text("context"), arg_text(error->context));
}

/* May run users' casts to json. */
Jsonb *
particulars_of_tuple(HeapTuple tuple, TupleDesc blessed)
{
	Argument record = {RECORDOID, heap_copy_tuple_as_datum(tuple, blessed), false};

	return call_converter(F_TO_JSONB, ARGUMENTS(record));
}
