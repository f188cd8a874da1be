/*
 * caller.h
 *	  On whose behalf deal's private SQL functions run.
 */
#ifndef DEAL_CALLER_H
#define DEAL_CALLER_H

#include "fmgr.h"

extern Datum call_for_caller(PGFunction function, FunctionCallInfo fcinfo);

#endif
