/*
 * options.h
 *	  The command line.
 */
#ifndef DEAL_CLIENT_OPTIONS_H
#define DEAL_CLIENT_OPTIONS_H

typedef enum PasswordPrompt
{
	PROMPT_IF_NEEDED,
	PROMPT_NEVER,
	PROMPT_ALWAYS
} PasswordPrompt;

/* What is NULL is left to libpq. */
typedef struct ConnectionOptions
{
	const char *host;
	const char *port;
	const char *user;
	const char *database; /* or a connection string, or a URI */
	PasswordPrompt prompt;
} ConnectionOptions;

#define MAX_OPERANDS 3

typedef struct Options Options;

struct Options
{
	int (*run)(const Options *options);
	const char *operands[MAX_OPERANDS]; /* the words after the command */
	ConnectionOptions connection;
	char **program; /* and its arguments; NULL without --exec */
	const char *lease;
	bool takes_broadcasts;
	int count; /* 0 for no end */
	int lines;
	const char *reason;
};

extern Options options_parse(int argc, char **argv);

#endif
