/*
 * hook.h
 *	  Calling the function of an action.
 */
#ifndef DEAL_HOOK_H
#define DEAL_HOOK_H

#include "delivery/action.h"

extern char *hook_resolve(const char *name, const List *parameters, Oid *function);
extern Jsonb *hook_call(const Action *action);

#endif
