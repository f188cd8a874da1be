/*
 * query.c
 *	  Running SQL on deal's own tables.
 *
 * Nobody is granted anything on those tables.  Entry points check their caller,
 * and statements then run as the extension's owner under a fixed search_path.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "commands/sequence.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"

#include "catalog/query.h"
#include "common/datums.h"
#include "common/guard.h"

#define MAX_ARGUMENTS 24

typedef struct KeptPlan
{
	const char *sql; /* hash key: the literal's address */
	SPIPlanPtr plan;
} KeptPlan;

static HTAB *kept_plans = NULL;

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

char *
field_text(Field field)
{
	return field.isnull ? NULL : TextDatumGetCString(field.value);
}

/* NULL is no limit. */
Duration
field_duration(Field field)
{
	return field.isnull ? UNBOUNDED : interval_length(DatumGetIntervalP(field.value));
}

Datum *
field_array(Field field, int *count)
{
	ArrayType *array = DatumGetArrayTypeP(field.value);
	Datum *elements;
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &elements,
					  NULL, count);
	return elements;
}

typedef struct Unpacked
{
	int count;
	Oid types[MAX_ARGUMENTS];
	Datum values[MAX_ARGUMENTS];
	bool nulls[MAX_ARGUMENTS];
} Unpacked;

static void
unpack(const Argument *arguments, Unpacked *unpacked)
{
	int i;

	for (i = 0; OidIsValid(arguments[i].type); i++)
	{
		Assert(i < MAX_ARGUMENTS);
		unpacked->types[i] = arguments[i].type;
		unpacked->values[i] = arguments[i].value;
		unpacked->nulls[i] = arguments[i].is_null;
	}
	unpacked->count = i;
}

/* The first row gives the columns their types; the statement names them. */
void
incoming_add(Incoming *incoming, const Argument *values)
{
	Unpacked row;

	unpack(values, &row);
	if (incoming->descriptor == NULL)
	{
		incoming->descriptor = CreateTemplateTupleDesc(row.count);
		for (int i = 0; i < row.count; i++)
			TupleDescInitEntry(incoming->descriptor, (AttrNumber) (i + 1), "value",
							   row.types[i], -1, 0);
	}
	incoming->tuples = lappend(
		incoming->tuples, heap_form_tuple(incoming->descriptor, row.values, row.nulls));
}

static Tuplestorestate *
register_incoming(const Incoming *incoming)
{
	EphemeralNamedRelation relation = palloc0(sizeof(EphemeralNamedRelationData));
	ListCell *cell;

	relation->md.name = "incoming";
	relation->md.tupdesc = incoming->descriptor;
	relation->md.enrtype = ENR_NAMED_TUPLESTORE;
	relation->md.enrtuples = list_length(incoming->tuples);
	relation->reldata = tuplestore_begin_heap(false, false, MAX_KILOBYTES);
	foreach(cell, incoming->tuples)
		tuplestore_puttuple(relation->reldata, lfirst(cell));
	SPI_register_relation(relation);
	return relation->reldata;
}

typedef struct ResultReceiver
{
	DestReceiver receiver;
	MemoryContext memory;
	List *rows;
} ResultReceiver;

static bool
receive_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	ResultReceiver *result = (ResultReceiver *) receiver;
	TupleDesc descriptor = slot->tts_tupleDescriptor;

	slot_getallattrs(slot);

	MemoryContext previous = MemoryContextSwitchTo(result->memory);
	Field *row = palloc0(descriptor->natts * sizeof(Field));

	for (int i = 0; i < descriptor->natts; i++)
	{
		row[i].isnull = slot->tts_isnull[i];
		if (!row[i].isnull)
			row[i].value =
				datum_copy_whole(slot->tts_values[i], TupleDescAttr(descriptor, i));
	}
	result->rows = lappend(result->rows, row);
	MemoryContextSwitchTo(previous);
	return true;
}

static SPIPlanPtr
prepare_plan(const char *sql, Unpacked *arguments)
{
	SPIPlanPtr plan = SPI_prepare_cursor(sql, arguments->count, arguments->types,
										 CURSOR_OPT_GENERIC_PLAN);

	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", sql);
	return plan;
}

static ParamListInfo
make_parameters(const Unpacked *arguments)
{
	ParamListInfo parameters = makeParamList(arguments->count);

	for (int i = 0; i < arguments->count; i++)
		parameters->params[i] =
			(ParamExternData){arguments->values[i], arguments->nulls[i], PARAM_FLAG_CONST,
							  arguments->types[i]};
	return parameters;
}

/*
 * Runs a statement as the current user, preparing it on first use, and returns
 * its rows.  A read-only one sees the active snapshot.
 */
List *
query_run(SPIPlanPtr *plan, const char *sql, const Argument *arguments,
		  const Incoming *incoming, bool is_read_only)
{
	ResultReceiver result = {*None_Receiver, CurrentMemoryContext, NIL};
	Unpacked unpacked;

	result.receiver.receiveSlot = receive_row;
	unpack(arguments, &unpacked);
	SPI_connect();

	Tuplestorestate *rows = incoming != NULL ? register_incoming(incoming) : NULL;
	SPIExecuteOptions options = {.params = make_parameters(&unpacked),
								 .read_only = is_read_only,
								 .dest = &result.receiver};

	if (*plan == NULL)
		*plan = prepare_plan(sql, &unpacked);
	if (SPI_execute_plan_extended(*plan, &options) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	if (rows != NULL)
		tuplestore_end(rows);
	SPI_finish();
	return result.rows;
}

/*
 * The working tables swing between empty and large faster than statistics can
 * follow, so plans are made once, and to use the indexes.
 */
SavedIdentity
catalog_become_owner(void)
{
	HeapTuple schema = SearchSysCache1(NAMESPACENAME, CStringGetDatum(PRIVATE_SCHEMA));

	if (!HeapTupleIsValid(schema))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
				errmsg("schema \"%s\" does not exist", PRIVATE_SCHEMA));

	Oid owner = ((Form_pg_namespace) GETSTRUCT(schema))->nspowner;

	ReleaseSysCache(schema);
	guard_release();

	SavedIdentity saved = identity_switch(owner, 0);

	setting_override("search_path", "pg_catalog, pg_temp");
	setting_override("enable_seqscan", "off");
	setting_override("jit", "off");
	return saved;
}

static List *
run_as_owner(const char *sql, const Argument *arguments, const Incoming *incoming,
			 bool is_read_only)
{
	bool is_found;

	if (kept_plans == NULL)
	{
		HASHCTL control = {.keysize = sizeof(char *), .entrysize = sizeof(KeptPlan)};

		kept_plans = hash_create("deal statements", 32, &control, HASH_ELEM | HASH_BLOBS);
	}

	KeptPlan *kept = hash_search(kept_plans, &sql, HASH_ENTER, &is_found);

	if (!is_found)
		kept->plan = NULL;

	SavedIdentity saved = catalog_become_owner();
	List *rows = query_run(&kept->plan, sql, arguments, incoming, is_read_only);

	identity_restore(saved);
	return rows;
}

List *
catalog_query(const char *sql, const Argument *arguments)
{
	return run_as_owner(sql, arguments, NULL, false);
}

/* The first row, or NULL. */
Field *
catalog_row(const char *sql, const Argument *arguments)
{
	List *rows = catalog_query(sql, arguments);

	return rows != NIL ? linitial(rows) : NULL;
}

/* Reads by the active snapshot instead of a new one. */
List *
catalog_read(const char *sql, const Argument *arguments)
{
	return run_as_owner(sql, arguments, NULL, true);
}

/* Runs a statement over the incoming rows, if there are any, and forgets them. */
void
catalog_load(const char *sql, Incoming *incoming)
{
	if (incoming->tuples != NIL)
		(void) run_as_owner(sql, NO_ARGUMENTS, incoming, false);
	*incoming = (Incoming){0};
}

/* InvalidOid if the extension has been dropped. */
Oid
catalog_relation(const char *name)
{
	return get_relname_relid(name, get_namespace_oid(PRIVATE_SCHEMA, true));
}

int64
catalog_next_id(const char *sequence)
{
	return nextval_internal(catalog_relation(sequence), false);
}

/* For hot paths: inserts without SQL into a table that has only plain indexes. */
void
catalog_insert(const char *table, const Argument *values)
{
	Relation relation = table_open(catalog_relation(table), RowExclusiveLock);
	Unpacked row;

	unpack(values, &row);
	if (row.count != RelationGetDescr(relation)->natts)
		elog(ERROR, "table \"%s\" has unexpected columns", table);

	HeapTuple tuple = heap_form_tuple(RelationGetDescr(relation), row.values, row.nulls);

	CatalogTupleInsert(relation, tuple);
	heap_freetuple(tuple);
	table_close(relation, NoLock);
}
