/*
 * table.h
 *	  A result in aligned columns.
 */
#ifndef DEAL_CLIENT_TABLE_H
#define DEAL_CLIENT_TABLE_H

#include "libpq-fe.h"

extern void table_print(const PGresult *result);

#endif
