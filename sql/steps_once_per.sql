-- ONCE PER holds a key for as long as its run lives.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

CREATE VIEW held_back AS
SELECT data -> 'key', sum((data ->> 'count')::int)
FROM deal.audit WHERE kind = 'suppressed' AND at >= t(0) GROUP BY 1 ORDER BY 1;

-- The run lives through its waits, and then until its last action has ended.
CALL scene($$ON a: alarm ONCE PER (a.n) DO WAIT '3 s'; ask(what := a.word);$$);
CALL happen(0, 'alarm', 1, 'first');
CALL happen(1, 'alarm', 1, 'during the wait');
CALL happen(1, 'alarm', 2, 'other key');
CALL happen(4, 'alarm', 1, 'during the action');
SELECT key, status FROM deal.runs ORDER BY id;
CALL answer(5, 'first');
CALL happen(6, 'alarm', 1, 'afterwards');
CALL answer(9, 'other key');
CALL answer(9, 'afterwards');
TABLE story;
TABLE held_back;

-- A run frees its key however it ends: at once, by FAIL, by an error or by UNTIL.
CALL scene($$ON a: alarm ONCE PER (true) UNTIL c: all_clear DO
  IF a.n = 2 THEN FAIL 'given up'; ELSIF 1 / a.n = 1 THEN WAIT '1 min'; END IF;$$);
CALL happen(0, 'alarm', 3);
CALL happen(1, 'alarm', 2);
CALL happen(2, 'alarm', 0);
CALL happen(3, 'alarm', 1);
CALL happen(4, 'alarm', 3);
CALL happen(5, 'all_clear');
CALL happen(6, 'alarm', 3);
TABLE runs;
TABLE held_back;

-- A run of the old version holds the key against the new one.
CALL scene($$ON a: alarm ONCE PER (a.n) DO WAIT '3 s'; say(what := 'old');$$);
CALL happen(0, 'alarm');
SELECT deal.create_rule('rule_1', $$ON a: alarm ONCE PER (a.n) DO say(what := 'new');$$,
                        replace => true) \gset
CALL happen(1, 'alarm');
CALL happen(4, 'alarm');
TABLE story;
TABLE held_back;
