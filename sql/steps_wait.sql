-- Waiting for a time and for actions.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

CALL scene($$ON a: alarm DO
  say(what := 'first'); WAIT '2 s'; say(what := 'second'); WAIT '0 s'; WAIT '3 s'; say(what := 'third');$$);
CALL happen(0, 'alarm');
CALL pass(4);
TABLE runs;
CALL pass(5);
TABLE story;
TABLE runs;

-- Times do not drift when the clock jumps.
CALL happen(10, 'alarm');
SELECT deal.advance(t(100)) \gset
CALL settle();
SELECT * FROM story OFFSET 3;

-- WAIT for actions ends with the last of them, however they end, and tells how.
CALL scene($$ON a: alarm DO
  x: ask(what := 'x');
  y: ask(what := 'y');
  z: say(what := 'z') AFTER y;
  WAIT x, y, z;
  say(what := concat_ws(', ', x.status, x.result -> 'level', x.error, y.status, y.error, z.status));
  IF l: (SELECT args FROM deal.actions WHERE id = x.id) THEN say(what := l.args::text); END IF;$$);
CALL happen(0, 'alarm');
CALL answer(2, 'y', error => 'stuck');
CALL answer(5, 'x', '{"level": 3}');
TABLE story;
TABLE runs;

-- An action that has ended holds nothing up, and can be waited for twice.
CALL scene($$ON a: alarm DO
  x: say(what := 'x'); WAIT '3 s'; WAIT x; WAIT x; say(what := 'got ' || x.result::text);$$);
CALL happen(0, 'alarm');
CALL pass(3);
TABLE story;

-- Several branches can wait for one action.
CALL scene($$ON a: alarm DO
  x: ask(what := 'x');
  IF l: (SELECT generate_series(1, 2) AS n) THEN WAIT x; say(what := l.n || ' ' || x.status); END IF;$$);
CALL happen(0, 'alarm');
CALL answer(2, 'x');
TABLE story;
