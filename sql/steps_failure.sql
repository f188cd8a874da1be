-- FAIL, and errors in steps.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

-- FAIL ends the steps.  What was issued goes ahead, and the run lasts until that has ended.
CALL scene($$ON a: alarm DO
  say(what := a.n || ' issued before') AFTER '3 s';
  IF a.n = 1 THEN FAIL 'bad number ' || a.n; END IF;
  say(what := a.n || ' behind');$$);
CALL happen(0, 'alarm', 1);
CALL happen(10, 'alarm', 2);
CALL pass(13);
TABLE story;
TABLE runs;
SELECT s(at), kind, data FROM deal.audit WHERE run_id IS NOT NULL AND action_id IS NULL ORDER BY id;

-- FAIL in one branch ends the others, and the reason may be NULL.
CALL scene($$ON a: alarm DO
  IF l: (SELECT generate_series(1, 2) AS n) THEN
    WAIT '5 s' WHEN r: reply(n = l.n) THEN FAIL r.word; ELSE say(what := 'time-out'); END WAIT;
  END IF;$$);
CALL happen(0, 'alarm');
CALL happen(2, 'reply', 1, NULL);
CALL pass(6);
TABLE story;
TABLE runs;

-- An error anywhere in a step fails that run alone.  Alarm n divides by zero in place n.
CALL scene($$ON a: alarm DO
  say(what := a.n || ' began');
  WAIT '1 s';
  IF 1 / (a.n - 1) = 7 THEN END IF;
  IF l: (SELECT 1 / (a.n - 2)) THEN END IF;
  IF a.n = 3 THEN say(what := (1 / (a.n - 3))::text); END IF;
  IF a.n = 4 THEN say(what := 'never') AT a.at + 1 / (a.n - 4) * interval '1 s'; END IF;
  IF a.n = 5 THEN EMIT reply(n := 1 / (a.n - 5)); END IF;
  IF a.n = 6 THEN PROPOSE '1 s' OPTION 'x' COST 1 / (a.n - 6) THEN END PROPOSE; END IF;
  IF a.n = 7 THEN FAIL (1 / (a.n - 7))::text; END IF;
  say(what := a.n || ' ended');$$);
INSERT INTO alarm SELECT t(0), generate_series(1, 8);
CALL pass(2);
TABLE story;
SELECT status, count(*) FROM runs GROUP BY 1 ORDER BY 1;
SELECT sqlstate, message, count(*) FROM errors GROUP BY 1, 2;
SELECT errors, last_error FROM deal.rules;

-- A due time must be a finite time, and an emitted row must suit its table.
ALTER TABLE reply ADD CHECK (n < 100);
CALL scene($$ON a: alarm DO say(what := 'never') AT a.word::timestamptz;$$,
           $$ON c: all_clear DO EMIT reply(n := c.n);$$,
           $$ON r: reply DO say(what := 'reply ' || r.n);$$);
CALL happen(0, 'alarm', 1, NULL);
CALL happen(1, 'alarm', 1, 'infinity');
CALL happen(2, 'all_clear', 100);
CALL happen(3, 'all_clear', 99);
TABLE story;
TABLE runs;
TABLE errors;

-- An error in the filter of a WHEN skips that event, as it does in a query.
CALL scene($$ON a: alarm DO
  WAIT '5 s' WHEN r: reply(a.n / n = 1) THEN say(what := r.word); END WAIT;$$);
CALL happen(0, 'alarm');
CALL happen(1, 'reply', 0, 'poison');
CALL happen(2, 'reply', 1, 'sound');
TABLE story;
TABLE runs;
TABLE errors;
SELECT last_error FROM deal.status;
