/*
 * syntax.h
 *	  The syntax tree of a rule, before any name is looked up.
 *
 * Expressions are PostgreSQL's raw parse trees.  Locations are byte offsets.
 */
#ifndef DEAL_SYNTAX_H
#define DEAL_SYNTAX_H

#include "nodes/parsenodes.h"

#include "common/action_type.h"

#define MAX_ATOMS 32
#define MAX_ASSIGNMENTS 1000 /* in one list */
#define MAX_STEPS 1000

typedef struct Label
{
	char *name; /* NULL if left out */
	int location;
} Label;

typedef enum AtomKind
{
	ATOM_EVENT, /* a positive atom */
	ATOM_NOT,
	ATOM_COLLECT,
	ATOM_LOOKUP,

	/* only in steps */
	ATOM_WATCH, /* WHEN and UNTIL */
	ATOM_CALL,	/* the label of an action */
	ATOM_PARAMETERS,
} AtomKind;

typedef enum WindowKind
{
	WINDOW_NONE,
	WINDOW_AFTER,
	WINDOW_BEFORE,
	WINDOW_FROM,
	WINDOW_UP_TO,
	WINDOW_NEAR,
	WINDOW_BETWEEN,
} WindowKind;

typedef struct WindowSyntax
{
	WindowKind kind;
	int location;
	Label anchors[2];
	Duration within; /* or UNBOUNDED */
} WindowSyntax;

typedef struct AtomSyntax
{
	AtomKind kind;
	int location;
	Label label;
	RangeVar *table; /* or an action, with: */
	ActionOutcome outcome;
	Node *filter; /* or NULL */
	WindowSyntax window;
	SubLink *lookup;
} AtomSyntax;

typedef struct QuerySyntax
{
	List *atoms;
	Duration all_within; /* or UNBOUNDED */
	Node *where;
	Node *having;
	List *once_per; /* of expressions */
	int once_location;
	Duration cooldown;
} QuerySyntax;

typedef struct Assignment
{
	Label name;
	Node *value;
} Assignment;

/* What DETECT or EMIT writes, or an action that a step calls. */
typedef struct CallSyntax
{
	RangeVar *name;
	List *assignments;
} CallSyntax;

typedef enum StepKind
{
	STEP_CALL,
	STEP_IF,
	STEP_SLEEP,	 /* WAIT interval */
	STEP_AWAIT,	 /* WAIT label */
	STEP_LISTEN, /* WAIT ... WHEN */
	STEP_PROPOSE,
	STEP_EMIT,
	STEP_FAIL,
} StepKind;

/* An IF or ELSIF, a WHEN, or an OPTION. */
typedef struct BranchSyntax
{
	AtomSyntax *atom; /* its lookup or event, or NULL */
	Node *expr;		  /* its condition or name */
	Node *cost;
	List *steps;
} BranchSyntax;

typedef struct StepSyntax
{
	StepKind kind;
	Label label;
	CallSyntax *call;
	List *after; /* of Label */
	Duration interval;
	Node *expr; /* of AT or FAIL */
	List *branches;
	List *otherwise;
} StepSyntax;

typedef struct RuleSyntax
{
	CallSyntax *detect; /* NULL for a reaction */
	QuerySyntax query;
	AtomSyntax *until;
	List *steps;
} RuleSyntax;

typedef struct ParameterSyntax
{
	Label name;
	TypeName *type;
} ParameterSyntax;

extern RuleSyntax *parse_rule(const char *text);
extern List *parse_named_steps(const char *text);
extern List *parse_parameters(const char *text);

#endif
