/*
 * commands.h
 *	  The commands.  Each returns dealctl's exit status.
 */
#ifndef DEAL_CLIENT_COMMANDS_H
#define DEAL_CLIENT_COMMANDS_H

#include "client/options.h"

#define EXIT_NO_CONNECTION 2
#define EXIT_NOT_PROCESSING 3

extern int command_listen(const Options *options);
extern int command_pending(const Options *options);
extern int command_approve(const Options *options);
extern int command_reject(const Options *options);
extern int command_choose(const Options *options);
extern int command_tail(const Options *options);
extern int command_status(const Options *options);

#endif
