/*
 * session.h
 *		Connections to the database that the PG* variables name.  Any failure
 *		ends the program, since it voids the measurement.
 */
#ifndef BENCH_SESSION_H
#define BENCH_SESSION_H

#include <stdbool.h>

#include <libpq-fe.h>

extern _Noreturn void give_up(const char *complaint);

static inline void
require(bool condition, const char *complaint)
{
	if (!condition)
		give_up(complaint);
}

extern PGconn *session_open(void);
extern void session_listen(PGconn *session, const char *channel);
extern void session_prepare(PGconn *session, const char *name, const char *sql);

/* A prepared statement takes one parameter, or none if that is NULL. */
extern void session_send(PGconn *session, const char *name, const char *parameter);
extern PGresult *session_result(PGconn *session);
extern PGresult *session_run(PGconn *session, const char *name, const char *parameter);

/* Waits for a notification, and discards all that have come. */
extern void session_await_notification(PGconn *session);
extern bool session_discard_notifications(PGconn *session);

#endif
