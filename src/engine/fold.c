/*
 * fold.c
 *	  The everyday aggregates, computed without the executor.
 *
 * Each gives the value of PostgreSQL's own for the events in time order, except
 * that a floating-point sum overflows to infinity instead of failing.
 */
#include "postgres.h"

#include "utils/fmgroids.h"
#include "utils/numeric.h"

#include "engine/fold.h"

/* Reads an entry's value; returns false for a NULL. */
static inline bool
read_value(const Entry *entry, FoldInput input, Datum *value)
{
	*value = entry->cached;
	if (input.is_cached && *value != NOT_CACHED)
		return true;
	*value = entry->event->values[input.slot];
	return !event_nulls(entry->event)[input.slot];
}

#define foreach_value(value, entries, input) \
	for (const Entry *entry = (entries).first; entry < (entries).end; entry++) \
		if (read_value(entry, input, &(value)))

static bool
count_values(Entries entries, FoldInput input, Datum *result)
{
	int64 count = 0;
	Datum value;

	if (input.slot == EDGE_AT)
		count = entries.end - entries.first;
	else
		foreach_value(value, entries, input)
			count++;
	*result = Int64GetDatum(count);
	return true;
}

static inline double
as_double(Datum value, bool is_float4)
{
	return is_float4 ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

static inline bool
add_floats(Entries entries, FoldInput input, bool is_float4, bool is_mean, Datum *result)
{
	double sum = 0;
	int64 count = 0;
	Datum value;

	foreach_value(value, entries, input)
	{
		sum += as_double(value, is_float4);
		count++;
	}
	if (count == 0 || isnan(sum))
		return false;
	*result = Float8GetDatum(is_mean ? sum / (double) count : sum);
	return true;
}

static bool
sum_float8(Entries entries, FoldInput input, Datum *result)
{
	return add_floats(entries, input, false, false, result);
}

static bool
mean_float8(Entries entries, FoldInput input, Datum *result)
{
	return add_floats(entries, input, false, true, result);
}

static bool
mean_float4(Entries entries, FoldInput input, Datum *result)
{
	return add_floats(entries, input, true, true, result);
}

/* For smallint and integer, whose sum fits a bigint. */
static bool
sum_integer(Entries entries, FoldInput input, Datum *result)
{
	int64 sum = 0;
	bool is_found = false;
	Datum value;

	foreach_value(value, entries, input)
	{
		sum += DatumGetInt64(value);
		is_found = true;
	}
	*result = Int64GetDatum(sum);
	return is_found;
}

static bool
mean_integer(Entries entries, FoldInput input, Datum *result)
{
	Datum sum;
	Datum count;

	if (!sum_integer(entries, input, &sum))
		return false;
	(void) count_values(entries, input, &count);
	*result = NumericGetDatum(
		numeric_div_opt_error(int64_to_numeric(DatumGetInt64(sum)),
							  int64_to_numeric(DatumGetInt64(count)), NULL));
	return true;
}

static inline bool
is_less(Datum a, Datum b, Oid type)
{
	if (type == INT8OID)
		return DatumGetInt64(a) < DatumGetInt64(b);
	return as_double(a, type == FLOAT4OID) < as_double(b, type == FLOAT4OID);
}

static inline bool
extreme(Entries entries, FoldInput input, Oid type, bool is_max, Datum *result)
{
	bool is_found = false;
	Datum value;

	foreach_value(value, entries, input)
	{
		if (!is_found ||
			(is_max ? is_less(*result, value, type) : is_less(value, *result, type)))
			*result = value;
		is_found = true;
	}
	return is_found;
}

#define DEFINE_EXTREME(name, type, is_max) \
	static bool name(Entries entries, FoldInput input, Datum *result) \
	{ \
		return extreme(entries, input, type, is_max, result); \
	}

DEFINE_EXTREME(min_integer, INT8OID, false)
DEFINE_EXTREME(max_integer, INT8OID, true)
DEFINE_EXTREME(min_float8, FLOAT8OID, false)
DEFINE_EXTREME(max_float8, FLOAT8OID, true)
DEFINE_EXTREME(min_float4, FLOAT4OID, false)
DEFINE_EXTREME(max_float4, FLOAT4OID, true)

static const struct
{
	Oid aggregate;
	FoldFunction function;
} folds[] = {
	{F_COUNT_, count_values},		  {F_COUNT_ANY, count_values},
	{F_SUM_FLOAT8, sum_float8},		  {F_AVG_FLOAT8, mean_float8},
	{F_AVG_FLOAT4, mean_float4},	  {F_SUM_INT2, sum_integer},
	{F_SUM_INT4, sum_integer},		  {F_AVG_INT2, mean_integer},
	{F_AVG_INT4, mean_integer},		  {F_MIN_INT2, min_integer},
	{F_MIN_INT4, min_integer},		  {F_MIN_INT8, min_integer},
	{F_MIN_TIMESTAMPTZ, min_integer}, {F_MAX_INT2, max_integer},
	{F_MAX_INT4, max_integer},		  {F_MAX_INT8, max_integer},
	{F_MAX_TIMESTAMPTZ, max_integer}, {F_MIN_FLOAT8, min_float8},
	{F_MAX_FLOAT8, max_float8},		  {F_MIN_FLOAT4, min_float4},
	{F_MAX_FLOAT4, max_float4},
};

/* Returns NULL if the aggregate needs the executor. */
FoldFunction
fold_for(Oid aggregate)
{
	for (size_t i = 0; i < lengthof(folds); i++)
		if (folds[i].aggregate == aggregate)
			return folds[i].function;
	return NULL;
}
