/*
 * conditions.h
 *	  Splitting and classifying what a rule tests.
 */
#ifndef DEAL_CONDITIONS_H
#define DEAL_CONDITIONS_H

#include "language/plan.h"

extern Condition *condition_create(const RulePlan *plan, Expr *expr);
extern List *conditions_split(const RulePlan *plan, Expr *expr);
extern Node *find_unrepeatable(const RulePlan *plan, Expr *expr);

#endif
