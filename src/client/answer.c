/*
 * answer.c
 *	  Telling the server how an action went, however long it is away.
 *
 * Nothing that a program writes may keep its answer from arriving, so a value
 * that the server refuses is replaced by a plainer one.
 */
#include "postgres_fe.h"

#include "common/logging.h"

#include "client/answer.h"
#include "client/program.h"

#define ACK "SELECT deal.ack($1::bigint, $2::jsonb)"
#define FAIL "SELECT deal.fail($1::bigint, $2::text, $3::int)"

static void
send_answer(Server *server, Statement answer, Statement plainer_answer)
{
	const char *id = answer.parameters[0];
	PGresult *result = server_persist(server, answer);

	if (result != NULL && result_blames_value(result))
	{
		PQclear(result);
		result = server_persist(server, plainer_answer);
	}
	if (result == NULL)
		pg_fatal("stopped before action %s could be answered", id);
	if (!result_is_true(result_require(result)))
		pg_log_warning("the answer to action %s was ignored, as late or repeated", id);
	PQclear(result);
}

/* The server is the judge; this only keeps plain chatter out of its error log. */
static bool
may_be_json(const StringInfoData *output)
{
	const char *start = output->data + strspn(output->data, " \t\r\n");

	if (*start == '\0' || strlen(output->data) != (size_t) output->len)
		return false;
	return strchr("{[\"-0123456789", *start) != NULL || strncmp(start, "true", 4) == 0 ||
		   strncmp(start, "false", 5) == 0 || strncmp(start, "null", 4) == 0;
}

/* The output, which may be NULL, becomes the result if it is JSON. */
void
answer_success(Server *server, const char *id, const StringInfoData *output)
{
	const char *result = output != NULL && may_be_json(output) ? output->data : NULL;

	if (result != NULL && output->len > MAX_OUTPUT_BYTES)
	{
		pg_log_warning("the result of action %s is left out: it is over %d bytes", id,
					   MAX_OUTPUT_BYTES);
		result = NULL;
	}
	send_answer(server, STATEMENT(ACK, id, result), STATEMENT(ACK, id, NULL));
}

void
answer_failure(Server *server, const char *id, const char *attempt, const char *error)
{
	char *ascii = pg_strdup(error);

	for (char *byte = ascii; *byte != '\0'; byte++)
		if (IS_HIGHBIT_SET(*byte))
			*byte = '?';
	send_answer(server, STATEMENT(FAIL, id, error, attempt),
				STATEMENT(FAIL, id, ascii, attempt));
	pfree(ascii);
}
