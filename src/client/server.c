/*
 * server.c
 *	  Statements and notifications, through outages.
 *
 * Each statement is a transaction of its own, and the only state of a session comes
 * from its set-up.  So a caller need not know that the connection was replaced.
 */
#include "postgres_fe.h"

#include <unistd.h>

#include "client/connect.h"
#include "client/report.h"
#include "client/server.h"

#define FIRST_PAUSE_MS 100
#define LONGEST_PAUSE_MS 5000

/* How long, after a request to stop, the server has to finish a statement. */
#define LAST_CHANCE_MS 3000

typedef struct Letter
{
	struct Letter *next;
	PGnotify *notification;
} Letter;

struct Server
{
	PGconn *connection;
	char *set_up_sql;
	Instant last_sent;

	/* libpq's own queue of notifications does not outlive its connection. */
	Letter *first_letter;
	Letter *last_letter;
};

Server *
server_open(const ConnectionOptions *options)
{
	Server *server = pg_malloc0(sizeof(Server));

	server->connection = connect_or_exit(options);
	return server;
}

void
server_close(Server *server)
{
	PGnotify *notification;

	while ((notification = server_take_notification(server)) != NULL)
		PQfreemem(notification);
	PQfinish(server->connection);
	pg_free(server->set_up_sql);
	pg_free(server);
}

bool
result_is_ok(const PGresult *result)
{
	return PQresultStatus(result) == PGRES_TUPLES_OK ||
		   PQresultStatus(result) == PGRES_COMMAND_OK;
}

static bool
has_sqlstate(const PGresult *result, const char *prefix)
{
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	return sqlstate != NULL && strncmp(sqlstate, prefix, strlen(prefix)) == 0;
}

/* A parameter was malformed, too deeply nested, or not in the server's encoding. */
bool
result_blames_value(const PGresult *result)
{
	return has_sqlstate(result, "22") || has_sqlstate(result, "54");
}

bool
result_is_true(const PGresult *result)
{
	return strcmp(PQgetvalue(result, 0, 0), "t") == 0;
}

/* Exits if the statement failed. */
PGresult *
result_require(PGresult *result)
{
	if (result_is_ok(result))
		return result;
	report_result(PG_LOG_ERROR, result);
	if (has_sqlstate(result, "3F000") || has_sqlstate(result, "42P01"))
		pg_log_error_hint("Has CREATE EXTENSION deal been run in this database?");
	exit(EXIT_FAILURE);
}

static void
collect_notifications(Server *server)
{
	PGnotify *notification;

	while ((notification = PQnotifies(server->connection)) != NULL)
	{
		Letter *letter = pg_malloc(sizeof(Letter));

		*letter = (Letter){.notification = notification};
		if (server->first_letter == NULL)
			server->first_letter = letter;
		else
			server->last_letter->next = letter;
		server->last_letter = letter;
	}
}

/* Returns when PQgetResult() will not block. */
static void
await_result(PGconn *connection)
{
	Instant deadline = NEVER;

	while (PQisBusy(connection))
	{
		if (stop_requests() && deadline == NEVER)
			deadline = instant_now() + LAST_CHANCE_MS;
		if (instant_now() >= deadline)
			pg_fatal("stopped without an answer from the server");
		if (await_file(PQsocket(connection), POLLIN, deadline) != 0 &&
			!PQconsumeInput(connection))
			return;
	}
}

static PGresult *
execute(Server *server, Statement statement)
{
	PGconn *connection = server->connection;
	PGresult *last = NULL;

	server->last_sent = instant_now();
	if (!PQsendQueryParams(connection, statement.sql, statement.count, NULL,
						   statement.parameters, NULL, NULL, 0))
		return PQmakeEmptyPGresult(connection, PGRES_FATAL_ERROR);

	/* Rows can be followed by an error, if it is the commit that fails. */
	for (;;)
	{
		await_result(connection);

		PGresult *result = PQgetResult(connection);

		if (result == NULL)
			break;
		PQclear(last);
		last = result;
	}
	collect_notifications(server);
	return last;
}

/* Exits on any error, and never repeats the statement. */
PGresult *
server_run_once(Server *server, Statement statement)
{
	return result_require(execute(server, statement));
}

/* A lost connection, a shutdown, a cancel, a conflict, or a lack of resources. */
static bool
may_pass(const Server *server, const PGresult *failure)
{
	return PQstatus(server->connection) != CONNECTION_OK ||
		   PQresultErrorField(failure, PG_DIAG_SQLSTATE) == NULL ||
		   has_sqlstate(failure, "08") || has_sqlstate(failure, "40") ||
		   has_sqlstate(failure, "53") || has_sqlstate(failure, "55P03") ||
		   has_sqlstate(failure, "57");
}

static bool
set_up_again(Server *server)
{
	if (server->set_up_sql == NULL)
		return true;

	PGresult *result = execute(server, PLAIN_STATEMENT(server->set_up_sql));
	bool is_set_up = result_is_ok(result);

	PQclear(result);
	return is_set_up;
}

static bool
try_reconnecting(Server *server)
{
	PQreset(server->connection);
	if (PQstatus(server->connection) == CONNECTION_OK && set_up_again(server))
	{
		pg_log_info("connected again");
		return true;
	}
	report_connection(PG_LOG_WARNING, server->connection);
	return false;
}

/* The pause is cut by chance, so that many clients do not return as one. */
static void
back_off(int *pause_ms)
{
	rest(*pause_ms - (int) ((instant_now() + getpid()) % (*pause_ms / 4)));
	*pause_ms = Min(*pause_ms * 2, LONGEST_PAUSE_MS);
}

/*
 * Repeats a statement until it succeeds or meets an error that will not pass.
 * After a request to stop it has one more try, and then returns NULL.
 */
PGresult *
server_persist(Server *server, Statement statement)
{
	int pause_ms = FIRST_PAUSE_MS;
	bool is_connected = true;
	bool is_last_try = false;

	for (;;)
	{
		if (is_connected)
		{
			PGresult *result = execute(server, statement);

			if (result_is_ok(result) || !may_pass(server, result))
				return result;
			report_result(PG_LOG_WARNING, result);
			PQclear(result);
		}
		if (is_last_try)
			return NULL;
		back_off(&pause_ms);
		is_last_try = stop_requests() > 0;
		is_connected = try_reconnecting(server);
	}
}

/* Persists, and exits on an error, or if asked to stop while the server is away. */
PGresult *
server_run(Server *server, Statement statement)
{
	PGresult *result = server_persist(server, statement);

	if (result == NULL)
		exit(EXIT_SUCCESS);
	return result_require(result);
}

/* The last statement did not begin before this. */
Instant
server_last_sent(const Server *server)
{
	return server->last_sent;
}

/* Runs a statement now, and first on each later connection.  There is only one. */
void
server_set_up_sessions(Server *server, const char *sql)
{
	server->set_up_sql = pg_strdup(sql);
	PQclear(server_run(server, PLAIN_STATEMENT(sql)));
}

void
server_listen(Server *server, const char *channel)
{
	char *quoted = PQescapeIdentifier(server->connection, channel, strlen(channel));

	if (quoted == NULL)
	{
		report_connection(PG_LOG_ERROR, server->connection);
		exit(EXIT_FAILURE);
	}

	char *sql = psprintf("LISTEN %s", quoted);

	server_set_up_sessions(server, sql);
	pfree(sql);
	PQfreemem(quoted);
}

/* The oldest one, for PQfreemem(), or NULL. */
PGnotify *
server_take_notification(Server *server)
{
	Letter *letter = server->first_letter;

	if (letter == NULL)
		return NULL;

	PGnotify *notification = letter->notification;

	server->first_letter = letter->next;
	pg_free(letter);
	return notification;
}

/* Also returns on a signal, and on losing the connection; the next statement mends it. */
void
server_await_notification(Server *server, int milliseconds)
{
	if (server->first_letter != NULL || PQstatus(server->connection) != CONNECTION_OK ||
		stop_requests())
		return;
	if (await_file(PQsocket(server->connection), POLLIN, instant_now() + milliseconds) !=
		0)
		(void) PQconsumeInput(server->connection);
	collect_notifications(server);
}
