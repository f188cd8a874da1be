/*
 * answer.h
 *	  Telling the server how an action went.
 */
#ifndef DEAL_CLIENT_ANSWER_H
#define DEAL_CLIENT_ANSWER_H

#include "lib/stringinfo.h"

#include "client/server.h"

extern void answer_success(Server *server, const char *id, const StringInfoData *output);
extern void answer_failure(Server *server, const char *id, const char *attempt,
						   const char *error);

#endif
