-- A wrong step is refused when it is defined, with a SQLSTATE, its place and a hint.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

\set SHOW_CONTEXT never
\set state '\\echo :SQLSTATE'
CREATE TABLE plain (at timestamptz, n int);
SELECT deal.create_action('turn', 'valve int, degrees int', notify => 'c') \gset
CREATE PROCEDURE try(steps text)
BEGIN ATOMIC SELECT deal.create_rule('x', E'ON a: alarm DO\n' || steps); END;

-- Actions and their arguments
CALL try($$shout(what := 'x');$$); :state
CALL try($$turn(valve := 1);$$); :state
CALL try($$turn(valve := 1, degrees := 2, speed := 3);$$); :state
CALL try($$turn(valve := 1, valve := 2, degrees := 3);$$); :state
CALL try($$turn(1, 2);$$); :state
CALL try($$turn(valve := a.at, degrees := 2);$$); :state
CALL try($$turn(valve := 'one', degrees := 2);$$); :state
CALL try($$turn(valve := a.valve, degrees := 2);$$); :state
CALL try($$turn(valve := generate_series(1, 2), degrees := 2);$$); :state
CALL try($$say(what := 'x') say(what := 'y');$$); :state
CALL try(''); :state

-- Due times
CALL try($$say(what := 'x') AFTER 'soon';$$); :state
CALL try($$say(what := 'x') AFTER '-1 s';$$); :state
CALL try($$say(what := 'x') AFTER '1 month';$$); :state
CALL try($$say(what := 'x') AT a.n;$$); :state
CALL try($$b: say(what := 'x'); say(what := 'y') AFTER b + 5;$$); :state

-- Labels
CALL try($$say(what := 'x') AFTER b;$$); :state
CALL try($$say(what := 'x') AFTER a;$$); :state
CALL try($$b: say(what := 'x') AFTER b;$$); :state
CALL try($$b: say(what := 'x') AFTER c; c: say(what := 'y') AFTER b;$$); :state
CALL try($$a: say(what := 'x');$$); :state
CALL try($$b: say(what := 'x'); b: say(what := 'y');$$); :state
CALL try($$b: FAIL a.word;$$); :state
CALL try($$b: say(what := 'x'); say(what := b.status);$$); :state
CALL try($$b: say(what := 'x'); WAIT b; say(what := b.colour);$$); :state
CALL try($$b: say(what := 'x'); IF a.n > 1 THEN WAIT b; END IF; say(what := b.status);$$); :state
CALL try($$IF a.n > 1 THEN b: say(what := 'x'); END IF; WAIT b;$$); :state
CALL try($$IF l: (SELECT 'x' AS w) THEN ELSE say(what := l.w); END IF;$$); :state
CALL try($$IF l: (SELECT 1) THEN WAIT l; END IF;$$); :state
CALL try($$WAIT '1 s' WHEN r: reply THEN ELSE say(what := r.word); END WAIT;$$); :state
CALL try($$WAIT '1 s' WHEN r: reply THEN END WAIT; say(what := r.word);$$); :state
CALL try($$WAIT '1 s' AFTER a WHEN r: reply THEN END WAIT;$$); :state

-- IF
CALL try($$IF a.n THEN say(what := 'x'); END IF;$$); :state
CALL try($$IF a.n > 1 THEN say(what := 'x');$$); :state
CALL try($$IF a.n > 1 THEN say(what := 'x'); END WAIT;$$); :state
CALL try($$IF true THEN ELSE ELSIF false THEN END IF;$$); :state
CALL try($$IF l: (SELECT FROM nowhere) THEN END IF;$$); :state
CALL try($$IF l: (DELETE FROM plain RETURNING n) THEN END IF;$$); :state

-- WAIT
CALL try($$WAIT;$$); :state
CALL try($$WAIT '-1 s';$$); :state
CALL try($$WAIT WHEN r: reply THEN END WAIT;$$); :state
CALL try($$WAIT '1 s' WHEN r: plain THEN END WAIT;$$); :state
CALL try($$WAIT '1 s' WHEN r: reply(n) THEN END WAIT;$$); :state
CALL try($$WAIT '1 s' WHEN r: reply(at < now()) THEN END WAIT;$$); :state
CALL try($$WAIT '1 s' WHEN r: reply(n IN (SELECT n FROM plain)) THEN END WAIT;$$); :state
CALL try($$WAIT '1 s' WHEN r: FAILED shout THEN END WAIT;$$); :state
CALL try($$WAIT '1 s' WHEN r: FAILED turn(speed = 1) THEN END WAIT;$$); :state

-- PROPOSE
CALL try($$PROPOSE '1 s' ELSE say(what := 'x'); END PROPOSE;$$); :state
CALL try($$PROPOSE OPTION 'x' COST 1 THEN END PROPOSE;$$); :state
CALL try($$PROPOSE '1 s' OPTION 'x' THEN END PROPOSE;$$); :state
CALL try($$PROPOSE '1 s' OPTION 'x' COST a.at THEN END PROPOSE;$$); :state

-- EMIT and FAIL
CALL try($$EMIT plain(n := 1);$$); :state
CALL try($$EMIT reply(colour := 1);$$); :state
CALL try($$EMIT reply(n := a.at);$$); :state
CALL try($$EMIT reply(at := a.at);$$); :state
CALL try($$FAIL;$$); :state

-- UNTIL
SELECT deal.create_rule('x', $$ON a: alarm UNTIL c: plain DO WAIT '1 s';$$); :state
SELECT deal.create_rule('x', $$ON a: alarm UNTIL a: all_clear DO WAIT '1 s';$$); :state
SELECT deal.create_rule('x', $$ON a: alarm UNTIL c: all_clear DO say(what := c.word);$$); :state
SELECT deal.create_rule('x', $$DETECT d ON a: alarm UNTIL c: all_clear$$); :state

-- Named steps
SELECT deal.create_action('x', 'n int', steps => $$say(what := m);$$); :state
SELECT deal.create_action('x', 'n int', steps => $$turn(valve := n);$$); :state
SELECT deal.create_action('x', 'n int', steps => $$WAIT '1 s';$$, notify => 'c'); :state

-- One past each limit.  Nothing is left of any of these attempts.
CREATE FUNCTION labelled(steps int) RETURNS text
RETURN (SELECT string_agg(format($$s%s: say(what := '');$$, n), E'\n')
        FROM generate_series(1, steps) n);
CREATE FUNCTION nested(depth int) RETURNS text
RETURN repeat(E'IF true THEN\n', depth) || repeat(E'END IF;\n', depth);
\set VERBOSITY terse
CALL try(labelled(62)); :state
CALL try(nested(101)); :state
CALL try(repeat($$WAIT '1 s';$$, 1001)); :state
SELECT (SELECT count(*) FROM deal.rules), string_agg(name, ' ' ORDER BY name) FROM deal.action_types;

-- At each limit.
SELECT deal.create_rule(name, 'ON a: alarm DO ' || steps)
FROM (VALUES ('labels', labelled(61)), ('depth', nested(100)),
             ('steps', repeat($$WAIT '1 s';$$, 1000))) r(name, steps) \g /dev/null
SELECT name FROM deal.rules ORDER BY name;
