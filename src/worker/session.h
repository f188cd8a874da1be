/*
 * session.h
 *	  What the workers that are attached to a database have in common.
 */
#ifndef DEAL_SESSION_H
#define DEAL_SESSION_H

extern void session_handle_signals(void);
extern void session_connect(Oid database);
extern void session_check_signals(void);
extern bool session_begin(const char *activity);
extern void session_commit(void);
extern bool session_is_paused(void);

#endif
