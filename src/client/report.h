/*
 * report.h
 *	  Showing what libpq and the server have to say.
 */
#ifndef DEAL_CLIENT_REPORT_H
#define DEAL_CLIENT_REPORT_H

#include "common/logging.h"
#include "libpq-fe.h"

extern void report_connection(enum pg_log_level level, const PGconn *connection);
extern void report_result(enum pg_log_level level, const PGresult *result);

#endif
