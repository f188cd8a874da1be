/*
 * program.h
 *	  Running a program on one input, for a limited time.
 */
#ifndef DEAL_CLIENT_PROGRAM_H
#define DEAL_CLIENT_PROGRAM_H

#include "lib/stringinfo.h"

#include "client/waiting.h"

#define MAX_OUTPUT_BYTES (64 * 1024)
#define MAX_COMPLAINT_BYTES 2048

typedef enum Ending
{
	ENDED_BY_ITSELF,
	ENDED_OUT_OF_TIME,
	ENDED_ON_REQUEST,
	NEVER_STARTED
} Ending;

typedef struct Outcome
{
	Ending ending;
	int status;				  /* from waitpid(); an errno if it never started */
	StringInfoData output;	  /* cut somewhere beyond MAX_OUTPUT_BYTES */
	StringInfoData complaint; /* the end of its standard error */
} Outcome;

extern bool program_exists(const char *name);
extern Outcome program_run(char **arguments, const char *input, Instant deadline);
extern bool outcome_is_success(const Outcome *outcome);
extern char *outcome_describe(const Outcome *outcome);
extern void outcome_free(Outcome *outcome);

#endif
