/*
 * action_types.h
 *	  Each process's cache of the definitions of actions.
 */
#ifndef DEAL_ACTION_TYPES_H
#define DEAL_ACTION_TYPES_H

#include "common/action_type.h"

extern void action_types_init(void);
extern void action_types_recheck(void);
extern const ActionType *catalog_action_type(int32 id);

#endif
