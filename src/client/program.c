/*
 * program.c
 *	  Running a program on one input, for a limited time.
 *
 * Its three pipes are served together, so it may read and write in any order or
 * not at all.  Its exit is awaited, not the end of its output, which something
 * that it has left running may hold open.  It has a process group of its own, so
 * that ending it ends its children, and so that a terminal's ^C spares it.
 */
#include "postgres_fe.h"

#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/logging.h"

#include "client/printable.h"
#include "client/program.h"

#define STREAMS 3
#define CHUNK_BYTES (64 * 1024)
#define LONGEST_GRACE_MS 2000

/* Enough to empty the largest pipe, but not to follow an endless writer. */
#define MAX_FINAL_CHUNKS 16

/* NOLINTNEXTLINE(readability-redundant-declaration): only glibc declares it */
extern char **environ;

typedef struct Child
{
	pid_t pid;
	struct pollfd pipes[STREAMS]; /* our ends, by the child's numbers; -1 once closed */
	const char *unsent;
	size_t unsent_length;
	Outcome outcome;
} Child;

static bool
is_executable(const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

/* So that a misspelt name costs no action an attempt. */
bool
program_exists(const char *name)
{
	const char *folder = getenv("PATH");

	if (strchr(name, '/') != NULL)
		return is_executable(name);
	if (folder == NULL)
		folder = "/bin:/usr/bin";
	for (;;)
	{
		int length = (int) strcspn(folder, ":");
		char *path = psprintf("%.*s%s%s", length, folder, length > 0 ? "/" : "", name);
		bool is_found = is_executable(path);

		pfree(path);
		if (is_found || folder[length] == '\0')
			return is_found;
		folder += length + 1;
	}
}

/* Returns 0 or an errno.  Unlike execvp(), this never falls back on a shell. */
static int
spawn(pid_t *pid, char **arguments, const int files[STREAMS])
{
	posix_spawn_file_actions_t redirections;
	posix_spawnattr_t attributes;
	sigset_t ignored_by_us;

	posix_spawn_file_actions_init(&redirections);
	for (int stream = 0; stream < STREAMS; stream++)
		posix_spawn_file_actions_adddup2(&redirections, files[stream], stream);

	sigemptyset(&ignored_by_us);
	sigaddset(&ignored_by_us, SIGPIPE);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

	int error =
		posix_spawnp(pid, arguments[0], &redirections, &attributes, arguments, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&redirections);
	return error;
}

static int
start(Child *child, char **arguments)
{
	int theirs[STREAMS];

	for (int stream = 0; stream < STREAMS; stream++)
	{
		bool we_write = stream == STDIN_FILENO;
		int ends[2];

		open_private_pipe(ends);
		theirs[stream] = ends[we_write ? 0 : 1];
		child->pipes[stream] = (struct pollfd){.fd = ends[we_write ? 1 : 0],
											   .events = we_write ? POLLOUT : POLLIN};
		make_nonblocking(child->pipes[stream].fd);
	}

	int error = spawn(&child->pid, arguments, theirs);

	for (int stream = 0; stream < STREAMS; stream++)
		close(theirs[stream]);
	return error;
}

static void
close_pipe(Child *child, int stream)
{
	if (child->pipes[stream].fd >= 0)
		close(child->pipes[stream].fd);
	child->pipes[stream].fd = -1;
}

static void
feed(Child *child)
{
	ssize_t written =
		write(child->pipes[STDIN_FILENO].fd, child->unsent, child->unsent_length);

	if (written > 0)
	{
		child->unsent += written;
		child->unsent_length -= written;
	}
	if (child->unsent_length == 0 || (written < 0 && errno != EAGAIN && errno != EINTR))
		close_pipe(child, STDIN_FILENO);
}

static void
keep_end(StringInfo kept, const char *bytes, int length)
{
	appendBinaryStringInfo(kept, bytes, length);
	if (kept->len <= MAX_COMPLAINT_BYTES)
		return;
	memmove(kept->data, kept->data + kept->len - MAX_COMPLAINT_BYTES,
			MAX_COMPLAINT_BYTES + 1);
	kept->len = MAX_COMPLAINT_BYTES;
}

/* False if there was nothing to read. */
static bool
gather(Child *child, int stream)
{
	char chunk[CHUNK_BYTES];

	if (child->pipes[stream].fd < 0)
		return false;

	int length = (int) read(child->pipes[stream].fd, chunk, sizeof(chunk));

	if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
		close_pipe(child, stream);
	if (length <= 0)
		return false;
	if (stream == STDERR_FILENO)
		keep_end(&child->outcome.complaint, chunk, length);
	else if (child->outcome.output.len <= MAX_OUTPUT_BYTES)
		appendBinaryStringInfo(&child->outcome.output, chunk, length);
	return true;
}

static void
serve_pipes(Child *child, Instant deadline)
{
	await_files(child->pipes, STREAMS, deadline);
	if (child->pipes[STDIN_FILENO].revents != 0)
		feed(child);
	for (int stream = STDOUT_FILENO; stream < STREAMS; stream++)
		if (child->pipes[stream].revents != 0)
			gather(child, stream);
}

/* Leaves it unreaped, so that its number cannot yet be another group's. */
static bool
has_exited(const Child *child)
{
	siginfo_t exited = {0};

	return waitid(P_PID, child->pid, &exited, WEXITED | WNOHANG | WNOWAIT) == 0 &&
		   exited.si_pid != 0;
}

static void
terminate(Child *child, Instant kill_at)
{
	kill(-child->pid, SIGTERM);
	while (!has_exited(child) && instant_now() < kill_at)
		serve_pipes(child, kill_at);
	kill(-child->pid, SIGKILL);
	kill(child->pid, SIGKILL); /* it may have left its group */
}

/* One grace period is for it to heed SIGTERM, and one for us to answer in time. */
static void
supervise(Child *child, Instant deadline)
{
	Instant allowed = Max(deadline - instant_now(), 0);
	Instant grace = Min(allowed / 8, LONGEST_GRACE_MS);
	Instant terminate_at = deadline - 2 * grace;

	while (!has_exited(child))
	{
		if (stop_requests() > 1 || instant_now() >= terminate_at)
		{
			child->outcome.ending =
				stop_requests() > 1 ? ENDED_ON_REQUEST : ENDED_OUT_OF_TIME;
			terminate(child, instant_now() + grace);
			break;
		}
		serve_pipes(child, terminate_at);
	}
	while (waitpid(child->pid, &child->outcome.status, 0) < 0)
		if (errno != EINTR)
			pg_fatal("could not wait for the program: %m");
}

/* The program is gone before the deadline, or soon after a second request to stop. */
Outcome
program_run(char **arguments, const char *input, Instant deadline)
{
	Child child = {.unsent = input, .unsent_length = strlen(input)};

	initStringInfo(&child.outcome.output);
	initStringInfo(&child.outcome.complaint);
	child.outcome.status = start(&child, arguments);
	if (child.outcome.status == 0)
		supervise(&child, deadline);
	else
		child.outcome.ending = NEVER_STARTED;

	for (int stream = STDOUT_FILENO; stream < STREAMS; stream++)
		for (int i = 0; i < MAX_FINAL_CHUNKS && gather(&child, stream); i++)
			continue;
	for (int stream = 0; stream < STREAMS; stream++)
		close_pipe(&child, stream);
	return child.outcome;
}

/* One that exits with 0 on our SIGTERM has tidied up, not done its work. */
bool
outcome_is_success(const Outcome *outcome)
{
	return outcome->ending == ENDED_BY_ITSELF && outcome->status == 0;
}

static void
describe_ending(StringInfo text, const Outcome *outcome)
{
	int status = outcome->status;

	if (outcome->ending == NEVER_STARTED)
		appendStringInfo(text, "the program could not be started: %s", strerror(status));
	else if (outcome->ending == ENDED_OUT_OF_TIME)
		appendStringInfoString(text, "the program ran out of time");
	else if (outcome->ending == ENDED_ON_REQUEST)
		appendStringInfoString(text, "the program was interrupted");
	else if (WIFSIGNALED(status))
		appendStringInfo(text, "the program was ended by signal %d", WTERMSIG(status));
	else
		appendStringInfo(text, "the program exited with status %d", WEXITSTATUS(status));
}

/* Printable text, which the caller frees. */
char *
outcome_describe(const Outcome *outcome)
{
	const char *complaint = outcome->complaint.data;
	int length = outcome->complaint.len;
	StringInfoData text;

	initStringInfo(&text);
	describe_ending(&text, outcome);
	while (length > 0 && complaint[length - 1] == '\n')
		length--;
	if (length > 0)
		appendStringInfoString(&text, ": ");
	append_printable(&text, complaint, length);
	return text.data;
}

void
outcome_free(Outcome *outcome)
{
	pfree(outcome->output.data);
	pfree(outcome->complaint.data);
}
