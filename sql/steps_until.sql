-- UNTIL cancels a run, and compensation undoes what it had done.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

CREATE FUNCTION pick(force int, what text) RETURNS text RETURN what;
SELECT deal.create_action('undo', 'what text', function => 'public.echo') \gset
SELECT deal.create_action('make', 'force int, what text', function => 'public.pick', compensate => 'undo'),
       deal.create_action('request', 'what text', notify => 'questions', retries => 0,
                          compensate => 'undo') \gset
CREATE VIEW undone AS
SELECT s(due_at), args FROM deal.actions WHERE action = 'undo' AND due_at >= t(0) ORDER BY id;

-- What has succeeded is undone, newest first; what has not been delivered is cancelled.
CALL scene($$ON a: alarm UNTIL c: all_clear(n = a.n) DO
  make(force := 1, what := 'second') AFTER '2 s';
  make(force := 1, what := 'first');
  say(what := 'has no undo');
  late: make(force := 1, what := 'scheduled') AFTER '8 s';
  say(what := 'constrained') AFTER late;
  request(what := 'unclaimed');
  WAIT '3 s';
  make(force := 1, what := 'third');
  WAIT '5 s';
  say(what := 'never reached');$$);
CALL happen(0, 'all_clear', 1);
CALL happen(0, 'alarm', 1);
CALL happen(1, 'all_clear', 2);
CALL happen(5, 'all_clear', 1);
CALL happen(6, 'all_clear', 1);
CALL pass(10);
TABLE story;
TABLE undone;
TABLE runs;

-- A delivered action cannot be called back.  It is undone if it goes on to succeed.
CALL scene($$ON a: alarm UNTIL c: all_clear DO
  request(what := 'failed before'); request(what := 'succeeds after'); request(what := 'fails after');$$);
CALL happen(0, 'alarm');
CALL answer(1, 'failed before', error => 'stuck');
CALL happen(2, 'all_clear');
TABLE runs;
CALL answer(4, 'succeeds after');
CALL answer(5, 'fails after', error => 'stuck');
TABLE story;
TABLE runs;

-- A run that has ended, or that fails, is not undone.
CALL scene($$ON a: alarm UNTIL c: all_clear DO
  make(force := 1, what := 'kept');
  IF a.n = 2 THEN FAIL 'given up'; END IF;$$);
CALL happen(0, 'alarm', 1);
CALL happen(1, 'alarm', 2);
CALL happen(2, 'all_clear');
TABLE story;
TABLE runs;

-- UNTIL beats a WHEN for the same event, in every branch.
CALL scene($$ON a: alarm UNTIL c: reply DO
  IF l: (SELECT generate_series(1, 2)) THEN
    WAIT '5 s' WHEN r: reply THEN say(what := 'reply'); ELSE say(what := 'time-out'); END WAIT;
  END IF;$$);
CALL happen(0, 'alarm');
CALL happen(1, 'reply');
CALL pass(6);
TABLE story;
TABLE runs;

-- The event that starts a run does not cancel it, so each alarm takes over from the last.
CALL scene($$ON a: alarm UNTIL b: alarm DO say(what := 'alarm ' || a.n) AFTER '5 s';$$);
CALL happen(0, 'alarm', 1);
CALL happen(3, 'alarm', 2);
CALL pass(9);
TABLE story;
TABLE runs;
