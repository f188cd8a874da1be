/*
 * source.c
 *	  Errors that point at a place in a definition's text.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "language/source.h"

/* For use within ereport(); positions count characters, from 1. */
int
source_position(const char *text, int location)
{
	return location < 0 ? 0 : errposition(pg_mbstrlen_with_len(text, location) + 1);
}

/* A position would be taken for one in the client's statement; ours is internal. */
static void
point_into_text(void *text)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(text);
	}
}

/* Until source_end(), positions in errors refer to this text. */
void
source_begin(ErrorContextCallback *callback, const char *text)
{
	callback->callback = point_into_text;
	callback->arg = unconstify(char *, text);
	callback->previous = error_context_stack;
	error_context_stack = callback;
}

void
source_end(ErrorContextCallback *callback)
{
	error_context_stack = callback->previous;
}
