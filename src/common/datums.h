/*
 * datums.h
 *	  Keeping a value for longer than whatever made it.
 */
#ifndef DEAL_DATUMS_H
#define DEAL_DATUMS_H

#include "access/detoast.h"
#include "catalog/pg_attribute.h"
#include "utils/datum.h"

#include "common/compat.h"

/* A palloc'd copy of a variable. */
#define copy_of(variable) memcpy(palloc(sizeof(variable)), &(variable), sizeof(variable))

/* Copies a value to the current context, fetching it if it is stored elsewhere. */
static inline Datum
datum_copy_whole(Datum value, const FormData_pg_attribute *attribute)
{
	if (attribute->attlen == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(value)))
		return PointerGetDatum(
			detoast_external_attr((struct varlena *) DatumGetPointer(value)));
	return datumCopy(value, attribute->attbyval, attribute->attlen);
}

#endif
