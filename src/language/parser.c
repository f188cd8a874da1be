/*
 * parser.c
 *	  The grammar of rules, by recursive descent.
 *
 *	rule  := DETECT name[(column := expr, ...)] ON query
 *	       | ON query DO step...
 *	query := atom, ... [ALL WITHIN interval] [WHERE expr] [HAVING expr]
 *	         [ONCE PER (expr, ...) [COOLDOWN interval]]
 *	atom  := label: source [window]
 *	       | NOT [label:] source window
 *	       | COLLECT label: source window
 *	       | label: (SELECT ...)
 *	step  := action(parameter := expr, ...) [AFTER interval] ;
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "language/lexer.h"
#include "language/source.h"
#include "language/syntax.h"

typedef struct WindowForm
{
	const char *phrase;
	WindowKind kind;
	bool needs_within;
} WindowForm;

static const WindowForm window_forms[] = {
	{"after", WINDOW_AFTER, false}, {"before", WINDOW_BEFORE, false},
	{"from", WINDOW_FROM, true},	{"up to", WINDOW_UP_TO, false},
	{"near", WINDOW_NEAR, true},	{"between", WINDOW_BETWEEN, false},
};

/* What ends the expression of a query's clause. */
static const char *const clause_keywords[] = {
	"all within", "where", "group by", "having", "once per", "cooldown", "do", NULL};

static const char *const clause_order =
	"Atoms are separated by commas, and followed by ALL WITHIN, WHERE, HAVING and "
	"ONCE PER, in that order.";

static Label
parse_name(Lexer *lexer, const char *hint)
{
	int location = peek(lexer, 0)->location;

	return (Label){expect_name(lexer, hint), location};
}

static RangeVar *
parse_qualified_name(Lexer *lexer, const char *hint)
{
	Label first = parse_name(lexer, hint);

	if (accept_phrase(lexer, "."))
		return makeRangeVar(first.name, expect_name(lexer, hint), first.location);
	return makeRangeVar(NULL, first.name, first.location);
}

static void
check_count(const Lexer *lexer, const List *list, int limit, const char *things)
{
	if (list_length(list) >= limit)
		source_error(lexer->text, peek(lexer, 0)->location,
					 ERRCODE_PROGRAM_LIMIT_EXCEEDED,
					 errmsg("there are more than %d %s", limit, things),
					 errhint("Split the definition into several."));
}

static void
point_at_interval(void *lexer)
{
	source_position(((Lexer *) lexer)->text, peek(lexer, 0)->location);
	errhint("An interval is written like '20 s', '5 min' or '1 h 30 min'.");
}

static Interval *
read_interval(Lexer *lexer)
{
	ErrorContextCallback callback = {error_context_stack, point_at_interval, lexer};

	error_context_stack = &callback;
	Datum interval =
		DirectFunctionCall3(interval_in, CStringGetDatum(peek(lexer, 0)->text),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	error_context_stack = callback.previous;
	return DatumGetIntervalP(interval);
}

static Duration
parse_interval(Lexer *lexer)
{
	(void) accept_phrase(lexer, "interval");

	const Token *token = peek(lexer, 0);

	if (token->kind != TOKEN_STRING)
		syntax_error(lexer, "An interval is a string in quotes, such as '20 s'.");

	Interval *interval = read_interval(lexer);
	Duration length = interval_length(interval);

	if (interval->month != 0)
		source_error(lexer->text, token->location, ERRCODE_INVALID_PARAMETER_VALUE,
					 errmsg("interval \"%s\" has no fixed length", token->text),
					 errhint("Give months and years in days."));
	if (length < 0 || length >= MAX_DURATION)
		source_error(lexer->text, token->location, ERRCODE_INVALID_PARAMETER_VALUE,
					 errmsg("interval \"%s\" is out of range", token->text),
					 errhint("An interval is between zero and a thousand years."));
	lexer->next++;
	return length;
}

static void
parse_window_body(Lexer *lexer, const WindowForm *form, WindowSyntax *window)
{
	static const char *const hint = "A window names the label of an event.";

	window->kind = form->kind;
	window->anchors[0] = parse_name(lexer, hint);
	if (form->kind == WINDOW_BETWEEN)
	{
		expect_phrase(lexer, "and", "Write BETWEEN x AND y.");
		window->anchors[1] = parse_name(lexer, hint);
	}
	else if (accept_phrase(lexer, "within"))
		window->within = parse_interval(lexer);
	else if (form->needs_within)
		syntax_error(lexer, "This window needs WITHIN and an interval.");
}

static WindowSyntax
parse_window(Lexer *lexer)
{
	WindowSyntax window = {.location = peek(lexer, 0)->location, .within = UNBOUNDED};

	for (size_t i = 0; i < lengthof(window_forms) && window.kind == WINDOW_NONE; i++)
		if (accept_phrase(lexer, window_forms[i].phrase))
			parse_window_body(lexer, &window_forms[i], &window);
	return window;
}

static void
parse_source(Lexer *lexer, AtomSyntax *atom)
{
	atom->table = parse_qualified_name(lexer, "Name an event table here.");
	if (accept_phrase(lexer, "(") && !accept_phrase(lexer, ")"))
	{
		atom->filter = expect_expression(lexer, NULL);
		expect_phrase(lexer, ")", "A filter is one condition; join its parts with AND.");
	}
	atom->window = parse_window(lexer);
	if (atom->kind != ATOM_EVENT && atom->window.kind == WINDOW_NONE)
		syntax_error(lexer,
					 "NOT and COLLECT need a window, such as AFTER x WITHIN '1 min'.");
}

static SubLink *
parse_lookup(Lexer *lexer)
{
	int location = peek(lexer, 0)->location;
	Node *lookup = expect_bracketed(lexer);

	if (!IsA(lookup, SubLink) || ((SubLink *) lookup)->subLinkType != EXPR_SUBLINK)
		source_error(lexer->text, location, ERRCODE_SYNTAX_ERROR,
					 errmsg("lookup is not a query"),
					 errhint("Write label: (SELECT ...)."));
	return (SubLink *) lookup;
}

static bool
at_label(const Lexer *lexer)
{
	return token_is_name(peek(lexer, 0)) && token_is(peek(lexer, 1), ":");
}

static AtomKind
parse_atom_kind(Lexer *lexer)
{
	if (at_label(lexer))
		return ATOM_EVENT;
	if (accept_phrase(lexer, "not"))
		return ATOM_NOT;
	return accept_phrase(lexer, "collect") ? ATOM_COLLECT : ATOM_EVENT;
}

static AtomSyntax *
parse_atom(Lexer *lexer)
{
	AtomSyntax *atom = palloc0(sizeof(AtomSyntax));

	atom->location = peek(lexer, 0)->location;
	atom->kind = parse_atom_kind(lexer);
	if (at_label(lexer))
	{
		atom->label = parse_name(lexer, NULL);
		lexer->next++;
	}
	else if (atom->kind != ATOM_NOT)
		syntax_error(lexer, "An atom starts with a label, as in r: reading(value > 0).");

	if (atom->kind == ATOM_EVENT && looking_at(lexer, "("))
	{
		atom->kind = ATOM_LOOKUP;
		atom->lookup = parse_lookup(lexer);
	}
	else
		parse_source(lexer, atom);
	return atom;
}

static void
parse_once_per(Lexer *lexer, QuerySyntax *query)
{
	static const char *const hint = "Write ONCE PER (expression, ...).";

	expect_phrase(lexer, "(", hint);
	do
	{
		check_count(lexer, query->once_per, FUNC_MAX_ARGS, "keys");
		query->once_per = lappend(query->once_per, expect_expression(lexer, NULL));
	} while (accept_phrase(lexer, ","));
	expect_phrase(lexer, ")", hint);

	if (accept_phrase(lexer, "cooldown"))
		query->cooldown = parse_interval(lexer);
}

static QuerySyntax
parse_query(Lexer *lexer)
{
	QuerySyntax query = {.all_within = UNBOUNDED};

	do
	{
		check_count(lexer, query.atoms, MAX_ATOMS, "atoms");
		query.atoms = lappend(query.atoms, parse_atom(lexer));
	} while (accept_phrase(lexer, ","));

	if (accept_phrase(lexer, "all within"))
		query.all_within = parse_interval(lexer);
	if (accept_phrase(lexer, "where"))
		query.where = expect_expression(lexer, clause_keywords);
	if (accept_phrase(lexer, "having"))
		query.having = expect_expression(lexer, clause_keywords);
	query.once_location = peek(lexer, 0)->location;
	if (accept_phrase(lexer, "once per"))
		parse_once_per(lexer, &query);
	return query;
}

/* The opening bracket has been read. */
static List *
parse_assignments(Lexer *lexer)
{
	static const char *const hint = "Write name := expression, separated by commas.";
	List *assignments = NIL;

	if (accept_phrase(lexer, ")"))
		return NIL;
	do
	{
		Assignment *assignment = palloc(sizeof(Assignment));

		check_count(lexer, assignments, MAX_ASSIGNMENTS, "values");
		assignment->name = parse_name(lexer, hint);
		expect_phrase(lexer, ":=", hint);
		assignment->value = expect_expression(lexer, NULL);
		assignments = lappend(assignments, assignment);
	} while (accept_phrase(lexer, ","));
	expect_phrase(lexer, ")", hint);
	return assignments;
}

static CallSyntax *
parse_call(Lexer *lexer, const char *hint)
{
	CallSyntax *call = palloc0(sizeof(CallSyntax));

	call->name = parse_qualified_name(lexer, hint);
	if (accept_phrase(lexer, "("))
		call->assignments = parse_assignments(lexer);
	return call;
}

static bool
at_end(const Lexer *lexer)
{
	return peek(lexer, 0)->kind == TOKEN_END;
}

static List *
parse_steps(Lexer *lexer)
{
	static const char *const hint =
		"A step is action(parameter := expression, ...) [AFTER interval] and a semicolon.";
	List *steps = NIL;

	do
	{
		check_count(lexer, steps, MAX_STEPS, "steps");

		CallSyntax *call = parse_call(lexer, hint);

		if (accept_phrase(lexer, "after"))
			call->delay = parse_interval(lexer);
		if (!at_end(lexer))
			expect_phrase(lexer, ";", hint);
		steps = lappend(steps, call);
	} while (!at_end(lexer));
	return steps;
}

RuleSyntax *
parse_rule(const char *text)
{
	static const char *const forms =
		"A rule is DETECT name(column := expression, ...) ON query, or ON query DO steps.";
	Lexer *lexer = lexer_create(text);
	RuleSyntax *rule = palloc0(sizeof(RuleSyntax));

	if (accept_phrase(lexer, "detect"))
		rule->detect = parse_call(lexer, forms);
	expect_phrase(lexer, "on", forms);
	rule->query = parse_query(lexer);

	if (rule->detect == NULL)
	{
		expect_phrase(lexer, "do", at_end(lexer) ? forms : clause_order);
		rule->steps = parse_steps(lexer);
	}
	(void) accept_phrase(lexer, ";");
	if (!at_end(lexer))
		syntax_error(lexer, looking_at(lexer, "do") ? forms : clause_order);
	pfree(lexer->tokens);
	return rule;
}

/* Parses "name type, ...", which may be empty. */
List *
parse_parameters(const char *text)
{
	static const char *const hint = "Write name and type, as in 'area int, level text'.";
	Lexer *lexer = lexer_create(text);
	List *parameters = NIL;

	while (!at_end(lexer))
	{
		ParameterSyntax *parameter = palloc(sizeof(ParameterSyntax));

		if (parameters != NIL)
			expect_phrase(lexer, ",", hint);
		check_count(lexer, parameters, MAX_ASSIGNMENTS, "parameters");
		parameter->name = parse_name(lexer, hint);
		parameter->type = expect_type(lexer);
		parameters = lappend(parameters, parameter);
	}
	return parameters;
}
