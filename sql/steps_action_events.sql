-- ISSUED, SUCCEEDED and FAILED as sources.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

-- Each happens at its own time, with the parameters and the outcome as columns.
CALL scene($$ON a: alarm DO ask(what := a.word) AFTER '2 s';$$,
  $$DETECT seen(what := e.what, status := e.status, attempts := e.attempts, result := e.result,
                error := e.error, action_id := e.action_id, run_id := e.run_id) ON e: ISSUED ask$$,
  $$DETECT seen(what := e.what, status := e.status, attempts := e.attempts, result := e.result,
                error := e.error, action_id := e.action_id, run_id := e.run_id) ON e: SUCCEEDED ask$$,
  $$DETECT seen(what := e.what, status := e.status, attempts := e.attempts, result := e.result,
                error := e.error, action_id := e.action_id, run_id := e.run_id) ON e: FAILED ask$$);
CALL happen(0, 'alarm', 1, 'good');
CALL happen(1, 'alarm', 1, 'bad');
CALL answer(4, 'good', '{"open": true}');
CALL answer(5, 'bad', error => 'stuck');
-- One that is cancelled before it is due raises none; one issued by hand does.
CALL happen(6, 'alarm', 1, 'cancelled');
SELECT deal.cancel(id) FROM deal.actions WHERE status = 'scheduled' \gset
CALL pass(9);
SELECT deal.issue('ask', '{"what": "by hand"}') \gset
CALL answer(10, 'by hand');
SELECT s(at), e.what, e.status, e.attempts, e.result, e.error,
       e.run_id IS NOT DISTINCT FROM a.run_id AND e.what = a.args ->> 'what' AS ids_agree
FROM seen e LEFT JOIN deal.actions a ON a.id = e.action_id ORDER BY at;

-- A failure or an expiry can be escalated.
SELECT deal.create_action('brief', 'what text', notify => 'nobody', expires => '3 s') \gset
CALL scene($$ON a: alarm DO jam(what := 'valve'); jam(what := 'bell'); brief(what := 'door');$$,
           $$ON f: FAILED jam(what = 'valve') DO say(what := f.what || ' ' || f.error);$$,
           $$ON f: FAILED brief DO say(what := f.what || ' ' || f.status);$$);
CALL happen(0, 'alarm');
CALL pass(5);
TABLE story;

-- So can a missing answer.
CALL scene($$ON a: alarm DO ask(what := a.word);$$,
           $$ON i: ISSUED ask, NOT SUCCEEDED ask(action_id = i.action_id) FROM i WITHIN '4 s'
             DO say(what := 'no answer to ' || i.what);$$,
           $$ON i: ISSUED ask, d: SUCCEEDED ask(action_id = i.action_id) AFTER i WITHIN '1 min'
             DO say(what := d.what || ' took ' || (d.at - i.at));$$);
CALL happen(0, 'alarm', 1, 'quick');
CALL happen(1, 'alarm', 1, 'slow');
CALL answer(3, 'quick');
CALL answer(8, 'slow');
TABLE story;

-- They can be collected.
CALL scene($$ON a: alarm DO jam(what := 'valve');$$,
           $$ON f: FAILED jam, COLLECT w: FAILED jam UP TO f WITHIN '5 s' HAVING count(w) >= 3
             DO say(what := count(w) || ' failures');$$);
CALL happen(0, 'alarm');
CALL happen(4, 'alarm');
CALL happen(6, 'alarm');
CALL happen(7, 'alarm');
CALL pass(8);
SELECT * FROM story WHERE what LIKE 'say%';

-- In WHEN they put a time limit on an action, and in UNTIL they end a run.
CALL scene($$ON a: alarm UNTIL u: FAILED jam DO
  ask(what := a.word);
  WAIT '4 s'
    WHEN d: SUCCEEDED ask(what = a.word) THEN say(what := d.what || ' gave ' || d.result);
    WHEN f: FAILED ask(what = a.word) THEN say(what := f.what || ' is ' || f.error);
    ELSE say(what := a.word || ' is silent');
  END WAIT;$$);
INSERT INTO alarm VALUES (t(0), 1, 'fan'), (t(0), 1, 'pump'), (t(0), 1, 'valve');
CALL answer(1, 'fan', '7');
CALL answer(2, 'pump', error => 'dry');
CALL answer(6, 'valve');
CALL happen(10, 'alarm', 1, 'door');
SELECT deal.issue('jam', '{"what": "mains"}', due_at => t(11)) \gset
CALL pass(15);
TABLE story;
TABLE runs;
