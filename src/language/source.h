/*
 * source.h
 *	  Errors that point at a place in a definition's text.
 */
#ifndef DEAL_SOURCE_H
#define DEAL_SOURCE_H

/* Takes a byte offset into the text, a SQLSTATE, and errmsg(), errhint() etc. */
#define source_error(text, location, sqlstate, ...) \
	ereport(ERROR, errcode(sqlstate), __VA_ARGS__, source_position(text, location))

extern int source_position(const char *text, int location);
extern void source_begin(ErrorContextCallback *callback, const char *text);
extern void source_end(ErrorContextCallback *callback);

#endif
