/*
 * output.h
 *	  Lines on standard output.
 */
#ifndef DEAL_CLIENT_OUTPUT_H
#define DEAL_CLIENT_OUTPUT_H

extern bool output_await_room(void);
extern bool output_try_line(const char *text);
extern void output_line(const char *text);
extern _Noreturn void output_give_up(void);

#endif
