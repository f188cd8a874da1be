/*
 * launcher.h
 *	  The background worker that starts detectors.
 */
#ifndef DEAL_LAUNCHER_H
#define DEAL_LAUNCHER_H

extern void launcher_register(void);
extern PGDLLEXPORT void deal_launcher_main(Datum unused);

#endif
