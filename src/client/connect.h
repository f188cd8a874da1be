/*
 * connect.h
 *	  The first connection.
 */
#ifndef DEAL_CLIENT_CONNECT_H
#define DEAL_CLIENT_CONNECT_H

#include "libpq-fe.h"

#include "client/options.h"

extern PGconn *connect_or_exit(const ConnectionOptions *options);

#endif
