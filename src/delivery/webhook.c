/*
 * webhook.c
 *	  What an action's HTTP request contains, and what its answer means.
 */
#include "postgres.h"

#include <curl/curl.h>

#include "common/hmac.h"
#include "common/sha2.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"

#include "audit/particulars.h"
#include "common/compat.h"
#include "common/guard.h"
#include "common/settings.h"
#include "delivery/webhook.h"

#define SECRET_PREFIX "whsec_"

typedef struct Url
{
	char *scheme;
	char *host;
	char *port;
	char *path;
	char *user;
} Url;

static char *
url_part(CURLU *url, CURLUPart part)
{
	char *value = NULL;
	char *copy = NULL;

	if (curl_url_get(url, part, &value, CURLU_DEFAULT_PORT) == CURLUE_OK)
		copy = pstrdup(value);
	curl_free(value);
	return copy;
}

/* By libcurl's own parser, so that what is checked is what will be requested. */
static bool
parse_url(const char *text, Url *parts)
{
	CURLU *url = curl_url();

	*parts = (Url){0};
	if (curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK)
		*parts = (Url){url_part(url, CURLUPART_SCHEME), url_part(url, CURLUPART_HOST),
					   url_part(url, CURLUPART_PORT), url_part(url, CURLUPART_PATH),
					   url_part(url, CURLUPART_USER)};
	curl_url_cleanup(url);
	return parts->scheme != NULL && parts->host != NULL && parts->port != NULL &&
		   parts->path != NULL && strncmp(text + strlen(parts->scheme), "://", 3) == 0 &&
		   (strcmp(parts->scheme, "http") == 0 || strcmp(parts->scheme, "https") == 0);
}

/* A server might read escapes, backslashes or dots as a way out of the path. */
static bool
lies_under(const Url *url, const Url *prefix)
{
	size_t length = strlen(prefix->path);

	if (strcmp(url->scheme, prefix->scheme) != 0 ||
		pg_strcasecmp(url->host, prefix->host) != 0 ||
		strcmp(url->port, prefix->port) != 0 ||
		strncmp(url->path, prefix->path, length) != 0)
		return false;

	const char *rest = url->path + length;

	return url->user == NULL && strpbrk(rest, "%\\") == NULL &&
		   strstr(rest, "..") == NULL &&
		   (prefix->path[length - 1] == '/' || rest[0] == '\0' || rest[0] == '/');
}

static bool
is_allowed(const Url *url)
{
	char *position;
	Url prefix;

	for (char *entry = strtok_r(pstrdup(deal_allowed_urls), ", \t\n", &position);
		 entry != NULL; entry = strtok_r(NULL, ", \t\n", &position))
		if (parse_url(entry, &prefix) && lies_under(url, &prefix))
			return true;
	return false;
}

static bytea *
secret_key(const char *secret)
{
	if (strncmp(secret, SECRET_PREFIX, strlen(SECRET_PREFIX)) != 0)
		return (bytea *) cstring_to_text(secret);
	return DatumGetByteaPP(DirectFunctionCall2(
		binary_decode, CStringGetTextDatum(secret + strlen(SECRET_PREFIX)),
		CStringGetTextDatum("base64")));
}

/* Raises an error unless the role may define an action with this URL and secret. */
void
webhook_check(const char *url, const char *secret, Oid definer)
{
	Url parts;

	if (!parse_url(url, &parts))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("url is not a valid http or https URL"));
	if (!superuser_arg(definer) && !is_allowed(&parts))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to define an action with this URL"),
			errhint(
				"Only a superuser may, unless it lies under one of deal.allowed_urls."));
	if (secret != NULL && VARSIZE_ANY_EXHDR(secret_key(secret)) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("secret is empty"));
}

static void
convert_to_utf8(void *argument)
{
	char **text = argument;

	*text = pg_server_to_any(*text, (int) strlen(*text), PG_UTF8);
}

/* Returns NULL if the database's text has no equivalent in UTF-8. */
char *
webhook_body(const Action *action)
{
	Jsonb *body = particulars(arg_text("id"), arg_int64(action->id), arg_text("action"),
							  arg_text(action->type->name), arg_text("args"),
							  {JSONBOID, action->arguments, false}, arg_text("due_at"),
							  arg_time(action->due_at));
	char *text = JsonbToCString(NULL, &body->root, 0);
	const ErrorData *error = guard_call(action->type->persona, convert_to_utf8, &text);

	guard_release();
	return error == NULL ? text : NULL;
}

static char *
sign(const char *secret, const char *content)
{
	bytea *key = secret_key(secret);
	bytea *digest = palloc(VARHDRSZ + PG_SHA256_DIGEST_LENGTH);
	pg_hmac_ctx *hmac = pg_hmac_create(PG_SHA256);

	SET_VARSIZE(digest, VARHDRSZ + PG_SHA256_DIGEST_LENGTH);
	if (pg_hmac_init(hmac, (uint8 *) VARDATA_ANY(key), VARSIZE_ANY_EXHDR(key)) < 0 ||
		pg_hmac_update(hmac, (const uint8 *) content, strlen(content)) < 0 ||
		pg_hmac_final(hmac, (uint8 *) VARDATA(digest), PG_SHA256_DIGEST_LENGTH) < 0)
		elog(ERROR, "could not sign a request: %s", pg_hmac_error(hmac));
	pg_hmac_free(hmac);
	return TextDatumGetCString(DirectFunctionCall2(binary_encode, PointerGetDatum(digest),
												   CStringGetTextDatum("base64")));
}

/* As "Name: value". */
List *
webhook_headers(const Action *action, const char *body)
{
	int64 now = (int64) timestamptz_to_time_t(GetCurrentTimestamp());
	List *headers =
		list_make5("Content-Type: application/json",
				   "Expect:", psprintf("Idempotency-Key: " INT64_FORMAT, action->id),
				   psprintf("webhook-id: " INT64_FORMAT, action->id),
				   psprintf("webhook-timestamp: " INT64_FORMAT, now));

	if (action->type->secret != NULL)
	{
		char *content =
			psprintf(INT64_FORMAT "." INT64_FORMAT ".%s", action->id, now, body);

		headers = lappend(headers, psprintf("webhook-signature: v1,%s",
											sign(action->type->secret, content)));
	}
	return list_concat(headers, action->type->headers);
}

typedef struct Reading
{
	const StringInfoData *body;
	char *text;
	Jsonb *result;
} Reading;

/* A body that was cut off may end in part of a character. */
static void
read_text(void *argument)
{
	Reading *reading = argument;
	int length = reading->body->len;

	if (length == MAX_RESPONSE_SIZE && memchr(reading->body->data, '\0', length) == NULL)
		length = pg_encoding_mbcliplen(PG_UTF8, reading->body->data, length, length);
	(void) pg_verify_mbstr(PG_UTF8, reading->body->data, length, false);
	reading->text =
		pg_any_to_server(pnstrdup(reading->body->data, length), length, PG_UTF8);
}

static void
read_json(void *argument)
{
	Reading *reading = argument;

	reading->result =
		DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(reading->text)));
}

/* JSON as it is, other text as a string, and bytes as a string like bytea's. */
static Jsonb *
body_as_result(const Action *action, const StringInfoData *body)
{
	Reading reading = {body, NULL, NULL};
	Argument value;

	if (body->len == 0)
		return NULL;
	if (guard_call(action->type->persona, read_text, &reading) != NULL)
		value = arg_pointer(BYTEAOID, cstring_to_text_with_len(body->data, body->len));
	else if (body->len == MAX_RESPONSE_SIZE ||
			 guard_call(action->type->persona, read_json, &reading) != NULL)
		value = arg_text(reading.text);
	else
		value = arg_pointer(JSONBOID, reading.result);
	guard_release();
	return DatumGetJsonbP(call_polymorphic(F_TO_JSONB, JSONBOID, ARGUMENTS(value)));
}

void
webhook_conclude(Action *action, const Response *response, const Change *change)
{
	long status = response->status;
	Duration asked = Min(response->retry_after, SECS_PER_DAY) * USECS_PER_SEC;
	Duration pause = action_pause(action);

	if (response->failure != NULL)
	{
		action_fail(action, response->failure, pause, change);
		return;
	}

	action->result = body_as_result(action, &response->body);
	if (status / 100 == 2)
		action_change(action, ACTION_SUCCEEDED, change);
	else
		action_fail(action, psprintf("the server answered with status %ld", status),
					status == 429 || status / 100 == 5 ? Max(pause, asked) : NO_RETRY,
					change);
}
