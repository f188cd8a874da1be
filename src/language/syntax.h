/*
 * syntax.h
 *	  The syntax tree of a rule, before any name is looked up.
 *
 * Expressions are PostgreSQL's raw parse trees.  Locations are byte offsets.
 */
#ifndef DEAL_SYNTAX_H
#define DEAL_SYNTAX_H

#include "nodes/parsenodes.h"

#include "common/times.h"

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
	RangeVar *table;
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

/* What DETECT writes, or an action that a step calls. */
typedef struct CallSyntax
{
	RangeVar *name;
	List *assignments;
	Duration delay;
} CallSyntax;

typedef struct RuleSyntax
{
	CallSyntax *detect; /* NULL for a reaction */
	QuerySyntax query;
	List *steps; /* of CallSyntax */
} RuleSyntax;

typedef struct ParameterSyntax
{
	Label name;
	TypeName *type;
} ParameterSyntax;

extern RuleSyntax *parse_rule(const char *text);
extern List *parse_parameters(const char *text);

#endif
