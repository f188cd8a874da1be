/*
 * output.c
 *	  Lines on standard output, unbuffered and printable.
 *
 * A reader that has stalled must not keep a signal from stopping us.  The file
 * is shared with other processes and cannot be made non-blocking, so it is
 * polled, and given no more at a time than a ready pipe is sure to take.
 */
#include "postgres_fe.h"

#include <limits.h>
#include <unistd.h>

#include "common/logging.h"

#include "client/output.h"
#include "client/printable.h"
#include "client/waiting.h"

/* How long, after a request to stop, a reader has to make room. */
#define LAST_CHANCE_MS 1000

/* False, with errno set, if the reader has gone, or stalls when we are to stop. */
bool
output_await_room(void)
{
	short events = 0;

	while (events == 0 && !stop_requests())
		events = await_file(STDOUT_FILENO, POLLOUT, NEVER);
	for (Instant end = instant_now() + LAST_CHANCE_MS;
		 events == 0 && instant_now() < end;)
		events = await_file(STDOUT_FILENO, POLLOUT, end);

	errno = events == 0 ? EINTR : EPIPE;
	return events == POLLOUT;
}

static bool
write_all(const char *bytes, int length)
{
	for (int done = 0; done < length;)
	{
		if (!output_await_room())
			return false;

		ssize_t written =
			write(STDOUT_FILENO, bytes + done, Min(length - done, PIPE_BUF));

		if (written >= 0)
			done += written;
		else if (errno != EINTR && errno != EAGAIN)
			return false;
	}
	return true;
}

/* False, with errno set, unless the whole line was written. */
bool
output_try_line(const char *text)
{
	StringInfoData line;

	initStringInfo(&line);
	append_printable(&line, text, (int) strlen(text));
	appendStringInfoChar(&line, '\n');

	bool is_written = write_all(line.data, line.len);
	int saved_errno = errno;

	pfree(line.data);
	errno = saved_errno;
	return is_written;
}

void
output_line(const char *text)
{
	if (!output_try_line(text))
		output_give_up();
}

/* Exits after one of the above has returned false. */
void
output_give_up(void)
{
	if (errno == EINTR)
		exit(EXIT_SUCCESS);
	pg_fatal("could not write to standard output: %m");
}
