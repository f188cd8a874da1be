/*
 * utility.h
 *	  The commands that a detector must hear of.
 */
#ifndef DEAL_UTILITY_H
#define DEAL_UTILITY_H

extern void utility_hook_install(void);

#endif
