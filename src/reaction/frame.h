/*
 * frame.h
 *	  The values that a strand remembers while it waits.
 */
#ifndef DEAL_FRAME_H
#define DEAL_FRAME_H

#include "engine/rule.h"

/* For each value that is not NULL, the number of its input and then its text. */
typedef struct Frame
{
	char *bytes;
	int size;
} Frame;

typedef struct FrameValue
{
	int input;
	const char *text;
} FrameValue;

extern void frame_add(Frame *frame, MemoryContext memory, FrameValue value);
extern void frame_append(Frame *frame, MemoryContext memory, const Frame *more);
extern bool frame_next(const Frame *frame, int *offset, FrameValue *value);
extern void frame_free(Frame *frame);

/* These run input and output functions, so only within rule_run(). */
extern void frame_save(Frame *frame, MemoryContext memory, const Rule *rule,
					   AtomSet atoms);
extern void frame_load(const Frame *frame, Rule *rule, AtomSet atoms);

#endif
