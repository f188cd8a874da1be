-- Waiting for events.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

CALL scene($$ON a: alarm DO
  WAIT '5 s'
    WHEN r: reply(n = a.n AND word LIKE 'y%') THEN say(what := a.n || ' first ' || r.word);
    WHEN r: reply(n = a.n) THEN say(what := a.n || ' second ' || r.word);
    WHEN c: all_clear THEN say(what := a.n || ' clear');
    ELSE say(what := concat_ws(' ', a.n, 'time-out'));
  END WAIT;$$);
-- An event that suits two goes to the first, and only one event is taken.
CALL happen(0, 'alarm', 1);
CALL happen(2, 'reply', 1, 'yes');
CALL happen(3, 'reply', 1, 'yes again');
-- Events from before the wait, and those of others, do not count.
CALL happen(10, 'reply', 2, 'early');
CALL happen(10, 'alarm', 2);
CALL happen(11, 'reply', 1, 'wrong');
CALL happen(12, 'reply', 2, 'no');
-- An event at the very end beats the time-out; one a microsecond later does not.
CALL happen(20, 'alarm', 3);
CALL happen(20, 'alarm', 4);
CALL happen(25, 'reply', 3, 'yes');
CALL happen(25.000001, 'reply', 4, 'yes');
-- One event ends every wait that it suits.
CALL happen(30, 'alarm', 5);
CALL happen(31, 'alarm', 6);
CALL happen(32, 'all_clear');
-- A NULL key matches nothing.
CALL happen(40, 'alarm', NULL);
CALL happen(41, 'reply', NULL, 'yes');
CALL pass(45);
TABLE story;

-- The order of arrival decides, within one transaction too.  But an event that is stamped
-- before the wait by more than its lateness is not taken.
CALL scene($$ON a: alarm DO
  WAIT '5 s' WHEN r: reply(n = a.n) THEN say(what := r.word); ELSE say(what := 'time-out'); END WAIT;$$);
BEGIN;
INSERT INTO reply VALUES (t(10), 1, 'before');
INSERT INTO alarm VALUES (t(10), 1);
INSERT INTO reply VALUES (t(8.999999), 1, 'stale'), (t(9), 1, 'within lateness'), (t(10), 1, 'next');
COMMIT;
-- An event must arrive by the time-out; to be stamped before it is not enough.
CALL happen(20, 'alarm', 2);
INSERT INTO all_clear VALUES (t(25.5));
CALL settle();
INSERT INTO reply VALUES (t(24.9), 2, 'delayed');
CALL settle();
TABLE story;

-- The event that starts a run or ends a wait does not also end the next wait.
CALL scene($$ON a: alarm(word = 'start') DO
  WAIT '5 s' WHEN b: alarm THEN
    WAIT '5 s' WHEN c: alarm THEN say(what := concat_ws(' ', a.n, b.n, c.n)); END WAIT;
  END WAIT;
  say(what := 'end');$$);
CALL happen(0, 'alarm', 1, 'start');
CALL happen(0, 'alarm', 2);
CALL happen(1, 'alarm', 3);
-- Without ELSE, a time-out goes on behind END WAIT.
CALL happen(10, 'alarm', 4, 'start');
CALL pass(15);
TABLE story;

-- With AFTER, the events and the interval count from when that action was issued.
CALL scene($$ON a: alarm DO
  WAIT '2 s';
  q: say(what := a.n || ' asked');
  WAIT '3 s';
  WAIT '6 s' AFTER q WHEN r: reply(n = a.n) THEN say(what := a.n || ' ' || r.word);
  ELSE say(what := a.n || ' time-out');
  END WAIT;$$);
INSERT INTO alarm SELECT t(0), generate_series(1, 3);
CALL happen(1, 'reply', 1, 'too early');
CALL happen(3, 'reply', 2, 'meanwhile');
CALL happen(4, 'reply', 2, 'again');
CALL happen(8, 'reply', 3, 'just in time');
CALL pass(9);
TABLE story;

-- If that interval is over when the wait begins, only what came within it counts.
CALL scene($$ON a: alarm DO
  q: say(what := a.n || ' asked');
  WAIT '6 s';
  WAIT '2 s' AFTER q WHEN r: reply(n = a.n) THEN say(what := a.n || ' ' || r.word);
  ELSE say(what := a.n || ' time-out');
  END WAIT;$$);
INSERT INTO alarm SELECT t(0), generate_series(1, 2);
CALL happen(2, 'reply', 1, 'in time');
CALL happen(3, 'reply', 2, 'too late');
CALL pass(7);
TABLE story;

-- The filter can use what the run has learnt since that action, and the action can be delayed.
CALL scene($$ON a: alarm DO
  q: say(what := 'asked') AFTER '2 s';
  WAIT '6 s' WHEN c: all_clear THEN
    WAIT '9 s' AFTER q WHEN r: reply(n = c.n) THEN say(what := r.word);
    ELSE say(what := 'time-out');
    END WAIT;
  END WAIT;$$);
CALL happen(0, 'alarm');
CALL happen(3, 'reply', 1, 'wrong');
CALL happen(4, 'reply', 2, 'right');
CALL happen(5, 'all_clear', 2);
CALL happen(20, 'alarm');
CALL happen(25, 'all_clear', 2);
CALL pass(32);
TABLE story;

-- A detected event can end a wait.
CALL scene($$DETECT quiet(n := r.n) ON r: reply, NOT reply(n = r.n) AFTER r WITHIN '2 s'$$,
           $$ON a: alarm DO
  WAIT '5 s' WHEN q: quiet(n = a.n) THEN say(what := a.n || ' quiet');
  ELSE say(what := a.n || ' time-out');
  END WAIT;$$);
INSERT INTO alarm SELECT t(0), generate_series(1, 3);
CALL happen(1, 'reply', 1);
CALL happen(3, 'reply', 2);
CALL happen(4, 'reply', 3);
CALL pass(7);
TABLE story;
