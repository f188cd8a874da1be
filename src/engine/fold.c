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

#define foreach_value(entry, entries, slot) \
	for (const Entry *entry = (entries).first; (entry) < (entries).end; (entry)++) \
		if (!event_nulls((entry)->event)[slot])

static bool
count_values(Entries entries, int slot, Datum *result)
{
	int64 count = 0;

	if (slot == EDGE_AT)
		count = entries.end - entries.first;
	else
		foreach_value(entry, entries, slot) count++;
	*result = Int64GetDatum(count);
	return true;
}

static inline double
as_double(Datum value, bool is_float4)
{
	return is_float4 ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

static inline bool
add_floats(Entries entries, int slot, bool is_float4, bool is_mean, Datum *result)
{
	double sum = 0;
	int64 count = 0;

	foreach_value(entry, entries, slot)
	{
		sum += as_double(entry->event->values[slot], is_float4);
		count++;
	}
	if (count == 0 || isnan(sum))
		return false;
	*result = Float8GetDatum(is_mean ? sum / (double) count : sum);
	return true;
}

static bool
sum_float8(Entries entries, int slot, Datum *result)
{
	return add_floats(entries, slot, false, false, result);
}

static bool
mean_float8(Entries entries, int slot, Datum *result)
{
	return add_floats(entries, slot, false, true, result);
}

static bool
mean_float4(Entries entries, int slot, Datum *result)
{
	return add_floats(entries, slot, true, true, result);
}

/* For smallint and integer, whose sum fits a bigint. */
static bool
sum_integer(Entries entries, int slot, Datum *result)
{
	int64 sum = 0;
	bool is_found = false;

	foreach_value(entry, entries, slot)
	{
		sum += DatumGetInt64(entry->event->values[slot]);
		is_found = true;
	}
	*result = Int64GetDatum(sum);
	return is_found;
}

static bool
mean_integer(Entries entries, int slot, Datum *result)
{
	Datum sum;
	Datum count;

	if (!sum_integer(entries, slot, &sum))
		return false;
	(void) count_values(entries, slot, &count);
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
extreme(Entries entries, int slot, Oid type, bool is_max, Datum *result)
{
	bool is_found = false;

	foreach_value(entry, entries, slot)
	{
		Datum value = entry->event->values[slot];

		if (!is_found ||
			(is_max ? is_less(*result, value, type) : is_less(value, *result, type)))
			*result = value;
		is_found = true;
	}
	return is_found;
}

#define DEFINE_EXTREME(name, type, is_max) \
	static bool name(Entries entries, int slot, Datum *result) \
	{ \
		return extreme(entries, slot, type, is_max, result); \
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
