/*
 * listener.c
 *		An actuator on libpq: waits for commands on the channel "valves", prints
 *		and acknowledges them, and ends after the first batch.
 *
 * A notification only says that there may be work.  The commands themselves
 * come from deal.claim(), so none is lost while no actuator is listening.
 *
 * The connection is taken from the usual PG* environment variables.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include <libpq-fe.h>

#define PATIENCE_MS 30000

typedef struct Command
{
	long long id;
	const char *action;
	int area;
} Command;

static _Noreturn void
fail(PGconn *connection, const char *message)
{
	fprintf(stderr, "listener: %s\n%s", message, PQerrorMessage(connection));
	PQfinish(connection);
	exit(EXIT_FAILURE);
}

/* Runs a statement with one parameter, or with none if that is NULL. */
static PGresult *
execute(PGconn *connection, const char *sql, const char *parameter)
{
	PGresult *result =
		PQexecParams(connection, sql, parameter ? 1 : 0, NULL, &parameter, NULL, NULL, 0);
	ExecStatusType status = PQresultStatus(result);

	if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
		fail(connection, "a statement failed");
	return result;
}

/*
 * A real actuator would move the valve here.  A command can come twice, under
 * the same id, if its acknowledgement is lost.
 */
static void
carry_out(const Command *command)
{
	printf("listener: received %s(area = %d) as command %lld\n", command->action,
		   command->area, command->id);
}

static void
acknowledge(PGconn *connection, const Command *command)
{
	char id[32];

	snprintf(id, sizeof(id), "%lld", command->id);
	PQclear(execute(connection, "SELECT deal.ack($1::bigint)", id));
	printf("listener: acknowledged command %lld\n", command->id);
}

/* Returns how many commands were due. */
static int
serve_due_commands(PGconn *connection)
{
	PGresult *claimed = execute(
		connection, "SELECT id, action, args ->> 'area' FROM deal.claim('valves')", NULL);
	int count = PQntuples(claimed);

	for (int row = 0; row < count; row++)
	{
		Command command = {
			.id = strtoll(PQgetvalue(claimed, row, 0), NULL, 10),
			.action = PQgetvalue(claimed, row, 1),
			.area = (int) strtol(PQgetvalue(claimed, row, 2), NULL, 10),
		};

		carry_out(&command);
		acknowledge(connection, &command);
	}
	PQclear(claimed);
	return count;
}

static void
wait_for_notification(PGconn *connection)
{
	struct pollfd server = {.fd = PQsocket(connection), .events = POLLIN};
	PGnotify *notification;

	/* One may have come in with an earlier result, so look before waiting. */
	while ((notification = PQnotifies(connection)) == NULL)
	{
		if (poll(&server, 1, PATIENCE_MS) <= 0)
			fail(connection, "no command came");
		if (!PQconsumeInput(connection))
			fail(connection, "the connection was lost");
	}
	printf("listener: woken by %s\n", notification->extra);
	PQfreemem(notification);
}

int
main(void)
{
	PGconn *connection = PQconnectdb("");

	if (PQstatus(connection) != CONNECTION_OK)
		fail(connection, "could not connect");

	/* Listen before the first claim, or a command could slip between the two. */
	PQclear(execute(connection, "LISTEN valves", NULL));
	while (serve_due_commands(connection) == 0)
		wait_for_notification(connection);

	PQfinish(connection);
	return EXIT_SUCCESS;
}
