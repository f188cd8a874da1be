/*
 * predicate.h
 *	  Testing a list of conditions against the bound events.
 */
#ifndef DEAL_PREDICATE_H
#define DEAL_PREDICATE_H

#include "engine/formula.h"

typedef enum Verdict
{
	VERDICT_NO,
	VERDICT_YES,
	VERDICT_FAILED, /* an error was raised, and has been reported */
} Verdict;

/* The kinds of comparison that are made here, without the executor. */
typedef enum NativeKind
{
	NATIVE_NONE,
	NATIVE_INTEGER, /* and timestamptz */
	NATIVE_FLOAT8,
	NATIVE_FLOAT4,
	NATIVE_TEXT, /* equality only */
} NativeKind;

typedef struct NativeTest
{
	NativeKind kind;
	int orderings;
	Operand left;
	Operand right; /* slot -1 for: */
	Datum constant;
} NativeTest;

typedef struct Predicate
{
	int ntests;
	NativeTest *tests;
	List *formulas; /* the other conditions */
	AtomSet culprits;
} Predicate;

extern NativeKind native_kind(const Comparison *comparison);
extern uint64 text_hash(Datum value);
extern bool text_equals(Datum a, Datum b);

extern void predicate_init(Predicate *predicate, Rule *rule, const List *conditions,
						   AtomSet culprits);
extern bool same_native_tests(const Predicate *a, const Predicate *b);
extern Verdict predicate_test_formulas(const Predicate *predicate, Rule *rule);

/* For NATIVE_INTEGER, where it is the value itself, and for NATIVE_TEXT. */
static inline uint64
native_hash(NativeKind kind, Datum value)
{
	return kind == NATIVE_INTEGER ? value : text_hash(value);
}

/* Neither value is a NaN. */
#define ORDER_OF(a, b) (1 << (1 + ((a) > (b)) - ((a) < (b))))

static inline bool
native_test(const NativeTest *test, const Event *left_event, const Event *right_event)
{
	Datum left = left_event->values[test->left.slot];
	Datum right = test->constant;
	int order;

	if (event_nulls(left_event)[test->left.slot])
		return false;
	if (test->right.slot >= 0)
	{
		if (event_nulls(right_event)[test->right.slot])
			return false;
		right = right_event->values[test->right.slot];
	}

	if (test->kind == NATIVE_INTEGER)
		order = ORDER_OF(DatumGetInt64(left), DatumGetInt64(right));
	else if (test->kind == NATIVE_FLOAT8)
		order = ORDER_OF(DatumGetFloat8(left), DatumGetFloat8(right));
	else if (test->kind == NATIVE_TEXT)
		order = text_equals(left, right) ? ORDER_EQUAL : ORDER_LESS;
	else
		order =
			ORDER_OF(DatumGetFloat4(left), test->right.slot >= 0 ? DatumGetFloat4(right)
																 : DatumGetFloat8(right));
	return (order & test->orderings) != 0;
}

/* For tests that concern a single event. */
static inline bool
native_filter(const NativeTest *tests, int ntests, const Event *event)
{
	for (int i = 0; i < ntests; i++)
		if (!native_test(&tests[i], event, event))
			return false;
	return true;
}

static inline Verdict
predicate_test(const Predicate *predicate, Rule *rule, Event *const *bound)
{
	for (const NativeTest *test = predicate->tests;
		 test < predicate->tests + predicate->ntests; test++)
		if (!native_test(test, bound[test->left.atom], bound[test->right.atom]))
			return VERDICT_NO;
	return predicate->formulas == NIL ? VERDICT_YES
									  : predicate_test_formulas(predicate, rule);
}

static inline bool
predicate_is_empty(const Predicate *predicate)
{
	return predicate->ntests == 0 && predicate->formulas == NIL;
}

#endif
