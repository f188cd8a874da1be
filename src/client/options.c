/*
 * options.c
 *	  The command line.  Options may stand before or after the command.
 */
#include "postgres_fe.h"

#include <getopt.h>
#include <limits.h>

#include "common/logging.h"

#include "client/commands.h"
#include "client/printable.h"

static const char HELP[] =
	"dealctl is the command-line client of the deal extension.\n"
	"\n"
	"Usage:\n"
	"  dealctl [OPTION...] COMMAND [ARGUMENT...]\n"
	"\n"
	"Commands:\n"
	"  listen CHANNEL             print each action as a JSON line, and acknowledge it\n"
	"      --lease=INTERVAL       the time allowed for one action (default: 30 s)\n"
	"      --broadcasts           also take broadcasts, which any role can forge\n"
	"      --count=N              stop after N actions\n"
	"      --exec PROGRAM [ARG...]\n"
	"                             give each line to PROGRAM, and answer by its exit\n"
	"                             status; takes the rest of the command line\n"
	"  pending                    list the actions that have not ended\n"
	"  approve ID [REASON]        let a proposed action go ahead\n"
	"  reject ID [REASON]         turn down a proposed action\n"
	"  choose ID OPTION [REASON]  pick an option of a proposal\n"
	"      --reason=REASON        another way to give the reason\n"
	"  tail                       print the audit log as JSON lines, and follow it\n"
	"  -n, --lines=N              begin with the last N entries (default: 10)\n"
	"  status                     show whether deal is processing; exit with 3 if not\n"
	"\n"
	"Connection options:\n"
	"  -d, --dbname=DBNAME        database name, connection string or URI\n"
	"  -h, --host=HOSTNAME        server host or socket directory\n"
	"  -p, --port=PORT            server port\n"
	"  -U, --username=USERNAME    database user name\n"
	"  -w, --no-password          never prompt for a password\n"
	"  -W, --password             always prompt for a password\n"
	"\n"
	"Other options:\n"
	"  -V, --version              show the version, then exit\n"
	"  -?, --help                 show this help, then exit\n";

/* Bits, above the codes of short options, so that a command can list its own. */
enum
{
	OPTION_EXEC = 1 << 8,
	OPTION_LEASE = 1 << 9,
	OPTION_COUNT = 1 << 10,
	OPTION_REASON = 1 << 11,
	OPTION_LINES = 1 << 12,
	OPTION_BROADCASTS = 1 << 13,
	OPTION_HELP = 1 << 14
};

/* The dash has other words returned in place, as WORD; the colon silences getopt. */
#define SHORT_OPTIONS "-:d:h:n:p:U:VwW"
#define WORD 1

static const struct option LONG_OPTIONS[] = {
	{"broadcasts", no_argument, NULL, OPTION_BROADCASTS},
	{"count", required_argument, NULL, OPTION_COUNT},
	{"dbname", required_argument, NULL, 'd'},
	{"exec", required_argument, NULL, OPTION_EXEC},
	{"help", no_argument, NULL, OPTION_HELP},
	{"host", required_argument, NULL, 'h'},
	{"lease", required_argument, NULL, OPTION_LEASE},
	{"lines", required_argument, NULL, OPTION_LINES},
	{"no-password", no_argument, NULL, 'w'},
	{"password", no_argument, NULL, 'W'},
	{"port", required_argument, NULL, 'p'},
	{"reason", required_argument, NULL, OPTION_REASON},
	{"username", required_argument, NULL, 'U'},
	{"version", no_argument, NULL, 'V'},
	{0}};

typedef struct Command
{
	const char *name;
	int (*run)(const Options *options);
	int own_options;
	const char *operands[MAX_OPERANDS]; /* the required ones, for messages */
} Command;

static const Command COMMANDS[] = {
	{"listen",
	 command_listen,
	 OPTION_EXEC | OPTION_LEASE | OPTION_COUNT | OPTION_BROADCASTS,
	 {"CHANNEL"}},
	{"pending", command_pending, 0, {0}},
	{"approve", command_approve, OPTION_REASON, {"ID"}},
	{"reject", command_reject, OPTION_REASON, {"ID"}},
	{"choose", command_choose, OPTION_REASON, {"ID", "OPTION"}},
	{"tail", command_tail, OPTION_LINES, {0}},
	{"status", command_status, 0, {0}}};

typedef struct Parser
{
	Options options;
	const Command *command;
	int operand_count;
	int given_options;
} Parser;

static _Noreturn void
refuse(const char *problem, const char *word)
{
	if (word != NULL)
		pg_log_error("%s \"%s\"", problem, printable(word));
	else
		pg_log_error("%s", problem);
	pg_log_error_hint("Try \"dealctl --help\" for more information.");
	exit(EXIT_FAILURE);
}

static _Noreturn void
show(const char *text)
{
	exit(fputs(text, stdout) >= 0 && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static int
parse_number(const char *text, int minimum, const char *problem)
{
	char *end;
	long long number = strtoll(text, &end, 10);

	if (end == text || *end != '\0' || number < minimum || number > INT_MAX)
		refuse(problem, text);
	return (int) number;
}

static const Command *
find_command(const char *name)
{
	for (size_t i = 0; i < lengthof(COMMANDS); i++)
		if (strcmp(COMMANDS[i].name, name) == 0)
			return &COMMANDS[i];
	refuse("unknown command", name);
}

static void
take_reason(Options *options, const char *reason)
{
	if (options->reason != NULL)
		refuse("unexpected second reason", reason);
	options->reason = reason;
}

static void
take_word(Parser *parser, const char *word)
{
	if (parser->command == NULL)
		parser->command = find_command(word);
	else if (parser->command->operands[parser->operand_count] != NULL)
		parser->options.operands[parser->operand_count++] = word;
	else if (parser->command->own_options & OPTION_REASON)
		take_reason(&parser->options, word);
	else
		refuse("unexpected argument", word);
}

static void
take_command_option(Parser *parser, int option, char **argv)
{
	Options *options = &parser->options;

	parser->given_options |= option;
	if (option == OPTION_LEASE)
		options->lease = optarg;
	else if (option == OPTION_BROADCASTS)
		options->takes_broadcasts = true;
	else if (option == OPTION_COUNT)
		options->count = parse_number(optarg, 1, "invalid count");
	else if (option == OPTION_LINES)
		options->lines = parse_number(optarg, 0, "invalid number of lines");
	else if (option == OPTION_REASON)
		take_reason(options, optarg);
	else
	{
		/* The word there may be "--exec=PROGRAM". */
		options->program = &argv[optind - 1];
		options->program[0] = optarg;
	}
}

static void
take_option(Parser *parser, int option, char **argv)
{
	ConnectionOptions *connection = &parser->options.connection;

	switch (option)
	{
		case WORD:
			take_word(parser, optarg);
			break;
		case 'd':
			connection->database = optarg;
			break;
		case 'h':
			connection->host = optarg;
			break;
		case 'p':
			connection->port = optarg;
			break;
		case 'U':
			connection->user = optarg;
			break;
		case 'w':
			connection->prompt = PROMPT_NEVER;
			break;
		case 'W':
			connection->prompt = PROMPT_ALWAYS;
			break;
		case 'n':
			take_command_option(parser, OPTION_LINES, argv);
			break;
		case 'V':
			show("dealctl (deal) " DEAL_VERSION "\n");
		case OPTION_HELP:
			show(HELP);
		case ':':
			refuse("missing value for option", argv[optind - 1]);
		case '?':
			if (optopt == '?')
				show(HELP);
			refuse("invalid option", optopt > 0 && optopt <= CHAR_MAX
										 ? psprintf("-%c", optopt)
										 : argv[optind - 1]);
		default:
			take_command_option(parser, option, argv);
	}
}

static void
check_against_command(const Parser *parser)
{
	const Command *command = parser->command;
	const char *missing = command->operands[parser->operand_count];
	int foreign = parser->given_options & ~command->own_options;

	for (const struct option *option = LONG_OPTIONS; option->name != NULL; option++)
		if (option->val & foreign)
			refuse(psprintf("option --%s does not apply to command", option->name),
				   command->name);
	if (missing != NULL)
		refuse(psprintf("missing %s for command", missing), command->name);
}

/* Exits on a mistake, and after --help or --version. */
Options
options_parse(int argc, char **argv)
{
	Parser parser = {.options = {.lease = "30 s", .lines = 10}};
	int option;

	while (parser.options.program == NULL &&
		   (option = getopt_long(argc, argv, SHORT_OPTIONS, LONG_OPTIONS, NULL)) != -1)
		take_option(&parser, option, argv);

	/* The words after "--". */
	while (parser.options.program == NULL && optind < argc)
		take_word(&parser, argv[optind++]);

	if (parser.command == NULL)
		refuse("no command given", NULL);
	parser.options.run = parser.command->run;
	check_against_command(&parser);
	return parser.options;
}
