-- EMIT, and the cut of a chain that would not end.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

-- EMIT creates its table, and the event happens when the step is reached.
CALL scene($$ON a: alarm DO WAIT '2 s'; EMIT notice(n := a.n * 10, word := 'emitted');$$,
           $$ON e: notice DO say(what := e.word || ' ' || e.n);$$);
CALL happen(0, 'alarm', 1);
CALL pass(3);
SELECT s(at), s(since), n, word FROM notice;
TABLE story;

-- It can write a table of the user's, where it is one event, and so end another run's wait.
CALL scene($$ON a: alarm DO WAIT '5 s' WHEN r: reply(n = a.n) THEN say(what := r.word); END WAIT;$$,
           $$ON c: all_clear DO EMIT reply(n := c.n, word := 'relayed');$$,
           $$ON r: reply DO say(what := 'seen');$$);
CALL happen(0, 'alarm');
CALL happen(2, 'all_clear');
SELECT s(at), n, word FROM reply;
TABLE story;

-- A loop that ends by itself is fine.
CALL scene($$ON a: alarm(n > 0) DO WAIT '1 s'; EMIT alarm(n := a.n - 1);$$);
CALL happen(0, 'alarm', 3);
CALL pass(5);
SELECT s(at), n FROM alarm WHERE at >= t(0) ORDER BY at;

-- One that does not is cut, with an error, and the next event starts afresh.
CALL scene($$ON a: alarm DO EMIT reply(n := a.n + 1);$$, $$ON r: reply DO EMIT alarm(n := r.n + 1);$$);
CALL happen(0, 'alarm');
CALL happen(1, 'alarm');
SELECT started, status, count(*) FROM runs GROUP BY 1, 2 ORDER BY 1, 2;
TABLE errors;
SELECT count(*) FILTER (WHERE kind = 'fired'), count(*) FILTER (WHERE kind = 'error')
FROM deal.replay(t(0), t(0));

-- So is one through actions, and one that doubles at every turn.
CALL scene($$ON a: alarm DO jam(what := 'first');$$, $$ON f: FAILED jam DO jam(what := 'again');$$);
CALL happen(0, 'alarm');
SELECT count(*) FROM runs;
TABLE errors;

CALL scene($$ON a: alarm DO EMIT alarm(n := 1); EMIT alarm(n := 2);$$);
CALL happen(0, 'alarm');
-- The first few links are not counted towards the limit.
SELECT round(count(*), -2) FROM deal.runs WHERE started_at >= (SELECT t(0));
SELECT DISTINCT message FROM errors;
