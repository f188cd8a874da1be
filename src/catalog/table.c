/*
 * table.c
 *	  Reading and writing deal's busiest tables without SQL.
 *
 * A statement costs many times what the row does.  These tables have no
 * triggers, and their indexes are on plain columns.  The only partial index
 * allowed is one WHERE its first column IS NOT NULL.  Values are given for all
 * columns, in order.  Whoever calls from the detector has released the guard.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "commands/sequence.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/table.h"

#define SLOTS_PER_INSERT 128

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

static void
add_to_index(Relation table, Relation index, HeapTuple tuple)
{
	Form_pg_index form = index->rd_index;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS] = {0};

	for (int i = 0; i < form->indnatts; i++)
		values[i] = heap_getattr(tuple, form->indkey.values[i], RelationGetDescr(table),
								 &nulls[i]);
	if (!nulls[0])
		(void) index_insert(index, values, nulls, &tuple->t_self, table,
							form->indisunique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false,
							NULL);
}

static void
add_to_indexes(Relation table, const List *tuples)
{
	List *indexes = RelationGetIndexList(table);
	ListCell *cell;
	ListCell *tuple;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), RowExclusiveLock);

		foreach(tuple, index->rd_index->indisready ? tuples : NIL)
			add_to_index(table, index, lfirst(tuple));
		index_close(index, NoLock);
	}
	list_free(indexes);
}

static Relation
open_for_writing(const char *name, int ncolumns)
{
	Relation table = table_open(catalog_relation(name), RowExclusiveLock);

	if (ncolumns != RelationGetDescr(table)->natts)
		elog(ERROR, "table \"%s\" has unexpected columns", name);
	return table;
}

/* Inserts if there is no place. */
static void
write_row(const char *name, ItemPointer place, const Argument *values)
{
	Unpacked row;

	arguments_unpack(values, &row);

	Relation table = open_for_writing(name, row.count);
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(table), row.values, row.nulls);
	List *tuples = list_make1(tuple);

	if (place == NULL)
		simple_heap_insert(table, tuple);
	else
#if PG_VERSION_NUM >= 160000
		simple_heap_update(table, place, tuple, &(TU_UpdateIndexes){0});
#else
		simple_heap_update(table, place, tuple);
#endif
	if (!HeapTupleIsHeapOnly(tuple))
		add_to_indexes(table, tuples);
	list_free_deep(tuples);
	table_close(table, NoLock);
}

void
catalog_insert(const char *table, const Argument *values)
{
	write_row(table, NULL, values);
}

/* The row must be locked, or have no other writer. */
void
catalog_update(const char *table, ItemPointer place, const Argument *values)
{
	write_row(table, place, values);
}

/* The first row gives the columns their types. */
void
incoming_add(Incoming *incoming, const Argument *values)
{
	Unpacked row;

	arguments_unpack(values, &row);
	if (incoming->descriptor == NULL)
	{
		incoming->descriptor = CreateTemplateTupleDesc(row.count);
		for (int i = 0; i < row.count; i++)
			TupleDescInitEntry(incoming->descriptor, (AttrNumber) (i + 1), NULL,
							   row.types[i], -1, 0);
	}
	incoming->tuples = lappend(
		incoming->tuples, heap_form_tuple(incoming->descriptor, row.values, row.nulls));
}

/* One lock and one WAL record for each page.  The tuples learn their places. */
static void
insert_by_pages(Relation table, const List *tuples)
{
	TupleTableSlot *slots[SLOTS_PER_INSERT];
	int nslots = Min(list_length(tuples), SLOTS_PER_INSERT);

	for (int i = 0; i < nslots; i++)
		slots[i] = MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsHeapTuple);
	for (int first = 0; first < list_length(tuples); first += nslots)
	{
		int count = Min(list_length(tuples) - first, nslots);

		for (int i = 0; i < count; i++)
			ExecStoreHeapTuple(list_nth(tuples, first + i), slots[i], false);
		heap_multi_insert(table, slots, count, GetCurrentCommandId(true), 0, NULL);
		for (int i = 0; i < count; i++)
			((HeapTuple) list_nth(tuples, first + i))->t_self = slots[i]->tts_tid;
	}
	for (int i = 0; i < nslots; i++)
		ExecDropSingleTupleTableSlot(slots[i]);
}

/* Inserts the incoming rows, if there are any, and forgets them. */
void
catalog_insert_all(const char *table_name, Incoming *incoming)
{
	if (incoming->tuples == NIL)
		return;

	Relation table = open_for_writing(table_name, incoming->descriptor->natts);

	insert_by_pages(table, incoming->tuples);
	add_to_indexes(table, incoming->tuples);
	table_close(table, NoLock);
	*incoming = (Incoming){0};
}

/* Sees all that is committed, and all that this transaction has done. */
RowScan
row_scan_begin(const char *index, Oid equality, Datum value)
{
	Oid index_id = catalog_relation(index);
	RowScan scan;
	ScanKeyData key;

	CommandCounterIncrement();
	scan.table = table_open(IndexGetRelation(index_id, false), RowExclusiveLock);
	scan.index = index_open(index_id, AccessShareLock);
	scan.snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan.slot = table_slot_create(scan.table, NULL);
#if PG_VERSION_NUM >= 180000
	scan.scan = index_beginscan(scan.table, scan.index, scan.snapshot, NULL, 1, 0);
#else
	scan.scan = index_beginscan(scan.table, scan.index, scan.snapshot, 1, 0);
#endif
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, equality, value);
	index_rescan(scan.scan, &key, 1, NULL, 0);
	return scan;
}

/* The row is a copy, in the current memory context. */
static void
read_row(const RowScan *scan, StoredRow *row)
{
	HeapTuple tuple = ExecCopySlotHeapTuple(scan->slot);
	TupleDesc descriptor = RelationGetDescr(scan->table);
	Unpacked unpacked;

	heap_deform_tuple(tuple, descriptor, unpacked.values, unpacked.nulls);
	row->place = scan->slot->tts_tid;
	row->fields = palloc(descriptor->natts * sizeof(Field));
	for (int i = 0; i < descriptor->natts; i++)
		row->fields[i] = (Field){unpacked.values[i], unpacked.nulls[i]};
}

bool
row_scan_next(RowScan *scan, StoredRow *row)
{
	if (!index_getnext_slot(scan->scan, ForwardScanDirection, scan->slot))
		return false;
	read_row(scan, row);
	return true;
}

/* Locks the scan's row and reads it again, as it is now.  False if it was skipped. */
bool
row_scan_lock(RowScan *scan, LockWaitPolicy policy, StoredRow *row)
{
	TM_FailureData failure;

	if (table_tuple_lock(scan->table, &row->place, scan->snapshot, scan->slot,
						 GetCurrentCommandId(true), LockTupleNoKeyExclusive, policy,
						 TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure) != TM_Ok)
		return false;
	if (failure.traversed)
		read_row(scan, row);
	return true;
}

void
row_scan_end(RowScan *scan)
{
	index_endscan(scan->scan);
	ExecDropSingleTupleTableSlot(scan->slot);
	UnregisterSnapshot(scan->snapshot);
	index_close(scan->index, NoLock);
	table_close(scan->table, NoLock);
}
