-- deal.why follows a run back through its waits.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

CREATE FUNCTION why(action text, what text)
RETURNS TABLE (depth int, at numeric, kind text, rule text, name text, label text, data jsonb)
BEGIN ATOMIC
  SELECT w.depth, s(w.at), w.kind, w.rule, w.name, w.label, w.data - 'at'
  FROM deal.audit a, deal.why(a.id) w
  WHERE a.kind = 'issued' AND a.name = action AND a.data ->> 'what' = what;
END;

-- The events that ended the waits are causes, and so is the match.  They are copies.
CALL scene($$ON a: alarm DO
  say(what := a.n || ' before');
  WAIT '5 s' WHEN r: reply(n = a.n) THEN
    WAIT '5 s' WHEN c: all_clear(n = a.n) THEN say(what := a.n || ' cleared');
    ELSE say(what := a.n || ' time-out');
    END WAIT;
  END WAIT;$$);
INSERT INTO alarm VALUES (t(0), 1), (t(0), 2);
CALL happen(1, 'reply', 1, 'coming');
CALL happen(2, 'reply', 2, 'on my way');
CALL happen(3, 'all_clear', 1);
CALL pass(8);
TRUNCATE alarm, reply, all_clear;
SELECT * FROM why('say', '1 before');
SELECT * FROM why('say', '1 cleared');
SELECT * FROM why('say', '2 time-out');

-- The chain leads through EMIT and named steps, and so does that of their cancellation.
SELECT deal.create_action('make', 'what text', notify => 'c', broadcast => true,
                          compensate => 'say') \gset
SELECT deal.create_action('attempt', steps => $$WAIT '1 s'; make(what := 'inner'); WAIT '5 s';$$) \gset
CALL scene($$ON a: alarm DO EMIT notice(n := a.n);$$, $$ON e: notice UNTIL c: all_clear DO attempt();$$);
CALL happen(0, 'alarm');
CALL happen(2, 'all_clear');
SELECT * FROM why('make', 'inner');
SELECT * FROM why('say', 'inner');

-- A compensation is explained by the event that cancelled the run, under the run's own version.
CALL scene($$ON a: alarm UNTIL c: all_clear DO make(what := 'made'); WAIT '5 s';$$);
CALL happen(0, 'alarm');
SELECT deal.create_rule('rule_1', $$ON a: alarm DO WAIT '1 s';$$, replace => true) \gset
CALL happen(2, 'all_clear');
SELECT w.depth, s(w.at), w.kind, w.name, w.label, w.definition
FROM deal.audit a, deal.why(a.id) w WHERE a.kind = 'issued' AND a.name = 'say' AND a.at >= t(0);
