/*
 * printable.h
 *	  Making any bytes safe to show.
 */
#ifndef DEAL_CLIENT_PRINTABLE_H
#define DEAL_CLIENT_PRINTABLE_H

#include "lib/stringinfo.h"

extern void append_printable(StringInfo out, const char *bytes, int length);
extern char *printable(const char *text);

#endif
