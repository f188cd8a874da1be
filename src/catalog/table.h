/*
 * table.h
 *	  Reading and writing deal's busiest tables without SQL.
 */
#ifndef DEAL_TABLE_H
#define DEAL_TABLE_H

#include "access/genam.h"
#include "nodes/lockoptions.h"

#include "catalog/query.h"

/* A row as it lies in its table; its fields may point to TOAST. */
typedef struct StoredRow
{
	ItemPointerData place;
	Field *fields;
} StoredRow;

/* A scan of an index, in order, over the rows with one value in its first column. */
typedef struct RowScan
{
	Relation table;
	Relation index;
	IndexScanDesc scan;
	TupleTableSlot *slot;
	Snapshot snapshot;
} RowScan;

extern Oid catalog_relation(const char *name);
extern int64 catalog_next_id(const char *sequence);

extern void catalog_insert(const char *table, const Argument *values);
extern void catalog_update(const char *table, ItemPointer place, const Argument *values);
extern void incoming_add(Incoming *incoming, const Argument *values);
extern void catalog_insert_all(const char *table_name, Incoming *incoming);

extern RowScan row_scan_begin(const char *index, Oid equality, Datum value);
extern bool row_scan_next(RowScan *scan, StoredRow *row);
extern bool row_scan_lock(RowScan *scan, LockWaitPolicy policy, StoredRow *row);
extern void row_scan_end(RowScan *scan);

#endif
