-- An action that takes a while to have effect is not issued again meanwhile.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

-- The cooldown is for each key, outlasts the run, and counts from the last accepted match.
CALL scene($$ON a: alarm ONCE PER (a.n) COOLDOWN '90 s' DO say(what := 'cool room ' || a.n);$$);
CALL happen(0, 'alarm', 1);
CALL happen(30, 'alarm', 1);
CALL happen(30, 'alarm', 2);
CALL happen(89.999999, 'alarm', 1);
CALL happen(90, 'alarm', 1);
CALL happen(90, 'alarm', 2);
TABLE story;
SELECT data -> 'key', sum((data ->> 'count')::int) FROM deal.audit WHERE kind = 'suppressed'
GROUP BY 1 ORDER BY 1;

-- An unanswered action holds its key beyond the cooldown.
CALL scene($$ON a: alarm ONCE PER (a.n) COOLDOWN '2 s' DO ask(what := a.word);$$);
CALL happen(0, 'alarm', 1, 'first');
CALL happen(5, 'alarm', 1, 'unanswered');
CALL answer(6, 'first');
CALL happen(7, 'alarm', 1, 'answered');
TABLE story;
