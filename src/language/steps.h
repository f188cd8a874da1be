/*
 * steps.h
 *	  Planning the steps of a run.
 */
#ifndef DEAL_STEPS_H
#define DEAL_STEPS_H

#include "language/plan.h"

extern void steps_plan(RulePlan *plan, const AtomSyntax *until, const List *steps,
					   const Vocabulary *vocabulary);

#endif
