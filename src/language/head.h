/*
 * head.h
 *	  Planning what a rule does with a match.
 */
#ifndef DEAL_HEAD_H
#define DEAL_HEAD_H

#include "language/plan.h"

extern void head_plan(RulePlan *plan, const RuleSyntax *syntax,
					  const Vocabulary *vocabulary);

#endif
