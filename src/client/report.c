/*
 * report.c
 *	  Showing what libpq and the server have to say, which may quote users' text.
 */
#include "postgres_fe.h"

#include "client/printable.h"
#include "client/report.h"

static void
report_part(enum pg_log_level level, enum pg_log_part part, const char *text)
{
	if (text == NULL)
		return;

	char *shown = printable(text);

	pg_log_generic(level, part, "%s", shown);
	pfree(shown);
}

/* libpq's own messages run to several indented lines. */
static void
report_lines(enum pg_log_level level, const char *message)
{
	char *copy = pg_strdup(message);
	enum pg_log_part part = PG_LOG_PRIMARY;

	for (char *line = strtok(copy, "\n"); line != NULL; line = strtok(NULL, "\n"))
	{
		report_part(level, part, line + strspn(line, "\t"));
		part = PG_LOG_DETAIL;
	}
	pfree(copy);
}

void
report_connection(enum pg_log_level level, const PGconn *connection)
{
	report_lines(level, PQerrorMessage(connection));
}

void
report_result(enum pg_log_level level, const PGresult *result)
{
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

	if (message == NULL)
		report_lines(level, PQresultErrorMessage(result));
	report_part(level, PG_LOG_PRIMARY, message);
	report_part(level, PG_LOG_DETAIL, PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL));
	report_part(level, PG_LOG_HINT, PQresultErrorField(result, PG_DIAG_MESSAGE_HINT));
}
