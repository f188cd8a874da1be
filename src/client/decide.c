/*
 * decide.c
 *	  dealctl approve, reject and choose.
 */
#include "postgres_fe.h"

#include "client/commands.h"
#include "client/server.h"

static int
decide(const Options *options, Statement decision)
{
	Server *server = server_open(&options->connection);

	PQclear(server_run_once(server, decision));
	server_close(server);
	return EXIT_SUCCESS;
}

int
command_approve(const Options *options)
{
	return decide(options, STATEMENT("SELECT deal.approve($1::bigint, $2::text)",
									 options->operands[0], options->reason));
}

int
command_reject(const Options *options)
{
	return decide(options, STATEMENT("SELECT deal.reject($1::bigint, $2::text)",
									 options->operands[0], options->reason));
}

int
command_choose(const Options *options)
{
	return decide(options,
				  STATEMENT("SELECT deal.choose($1::bigint, $2::text, $3::text)",
							options->operands[0], options->operands[1], options->reason));
}
