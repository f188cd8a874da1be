/*
 * webhook.h
 *	  What an action's HTTP request contains, and what its answer means.
 */
#ifndef DEAL_WEBHOOK_H
#define DEAL_WEBHOOK_H

#include "delivery/action.h"

#define MAX_RESPONSE_SIZE (64 * 1024)

typedef struct Response
{
	const char *failure; /* why there was no answer, or NULL and: */
	long status;
	int64 retry_after; /* seconds */
	StringInfoData body;
} Response;

extern void webhook_check(const char *url, const char *secret, Oid definer);
extern char *webhook_body(const Action *action);
extern List *webhook_headers(const Action *action, const char *body);
extern void webhook_conclude(Action *action, const Response *response,
							 const Change *change);

#endif
