/*
 * session.c
 *		The little of libpq that the measurements need.
 */
#include "session.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#define PATIENCE_MS 120000

_Noreturn void
give_up(const char *complaint)
{
	fprintf(stderr, "client: %s\n", complaint);
	exit(EXIT_FAILURE);
}

static PGresult *
checked(PGconn *session, PGresult *result)
{
	ExecStatusType status = PQresultStatus(result);

	require(status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK,
			PQerrorMessage(session));
	return result;
}

PGconn *
session_open(void)
{
	PGconn *session = PQconnectdb("");

	require(PQstatus(session) == CONNECTION_OK, PQerrorMessage(session));
	return session;
}

void
session_listen(PGconn *session, const char *channel)
{
	char sql[80];

	snprintf(sql, sizeof(sql), "LISTEN %s", channel);
	PQclear(checked(session, PQexec(session, sql)));
}

void
session_prepare(PGconn *session, const char *name, const char *sql)
{
	PQclear(checked(session, PQprepare(session, name, sql, 0, NULL)));
}

void
session_send(PGconn *session, const char *name, const char *parameter)
{
	int is_sent =
		PQsendQueryPrepared(session, name, parameter ? 1 : 0, &parameter, NULL, NULL, 0);

	require(is_sent, PQerrorMessage(session));
}

PGresult *
session_result(PGconn *session)
{
	PGresult *result = checked(session, PQgetResult(session));

	require(PQgetResult(session) == NULL, "a statement had two results");
	return result;
}

PGresult *
session_run(PGconn *session, const char *name, const char *parameter)
{
	session_send(session, name, parameter);
	return session_result(session);
}

bool
session_discard_notifications(PGconn *session)
{
	bool had_any = false;
	PGnotify *notification;

	while ((notification = PQnotifies(session)) != NULL)
	{
		PQfreemem(notification);
		had_any = true;
	}
	return had_any;
}

void
session_await_notification(PGconn *session)
{
	struct pollfd server = {.fd = PQsocket(session), .events = POLLIN};

	while (!session_discard_notifications(session))
	{
		require(poll(&server, 1, PATIENCE_MS) > 0, "no notification came");
		require(PQconsumeInput(session), PQerrorMessage(session));
	}
}
