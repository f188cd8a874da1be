/*
 * caller.h
 *	  On whose behalf deal's private SQL functions run.
 */
#ifndef DEAL_CALLER_H
#define DEAL_CALLER_H

#include "fmgr.h"

#include "common/persona.h"

extern Datum call_for_caller(PGFunction function, FunctionCallInfo fcinfo);
extern const Persona *caller_persona(void);

#endif
