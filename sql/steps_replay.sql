-- Replay simulates runs, and tells the same story as the live ones.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

CREATE VIEW live AS
SELECT at, kind, rule, name, data FROM deal.audit
WHERE at >= t(0) AND kind IN ('fired', 'issued', 'detected');
CREATE VIEW replayed AS
SELECT at, kind, rule, name, data FROM deal.replay(t(0), (SELECT clock_time FROM deal.status))
WHERE kind IN ('fired', 'issued', 'detected');
CREATE VIEW differences AS
(SELECT 'only live', * FROM (TABLE live EXCEPT ALL TABLE replayed) l) UNION ALL
(SELECT 'only replayed', * FROM (TABLE replayed EXCEPT ALL TABLE live) r);

-- Every kind of step, over a tangle of events.  Broadcasts succeed when they are due, as all
-- actions do in a replay.
SELECT deal.create_action('say', 'what text', notify => 'c', broadcast => true, replace => true),
       deal.create_action('undo', 'what text', notify => 'c', broadcast => true) \gset
SELECT deal.create_action('make', 'what text', notify => 'c', broadcast => true,
                          compensate => 'undo') \gset
SELECT deal.create_action('confirm', 'n int', steps => $$
  make(what := 'inner ' || n);
  WAIT '4 s' WHEN r: reply(n = confirm.n) THEN ELSE FAIL 'no reply'; END WAIT;$$) \gset
CALL scene($$ON a: alarm ONCE PER (a.n) UNTIL u: all_clear(n = a.n) DO
  m: make(what := 'outer ' || a.n);
  c: confirm(n := a.n) AFTER m + '1 s';
  say(what := 'confirmed ' || a.n) AFTER m, c + '2 s';
  WAIT c;
  IF c.status = 'succeeded' THEN EMIT notice(n := a.n);
  ELSIF l: (SELECT generate_series(0, 1) AS n) THEN
    WAIT '8 s' AFTER m WHEN r: reply(n = l.n) THEN say(what := a.n || ' helped by ' || r.n);
    ELSE PROPOSE '2 s' OPTION 'x' COST 1 THEN ELSE say(what := a.n || ' alone'); END PROPOSE;
    END WAIT;
  END IF;$$,
  $$ON e: notice DO WAIT '1 s'; say(what := 'notice ' || e.n);$$,
  $$ON f: FAILED confirm DO say(what := 'escalated ' || f.n);$$);
-- No two tables have rows at one instant, since a replay cannot know which arrived first.
DO $$
BEGIN
  FOR i IN 0 .. 119 LOOP
    IF i % 2 = 0 THEN CALL happen(i, 'alarm', i / 2 % 5); END IF;
    IF i % 3 = 0 THEN CALL happen(i + 0.25, 'reply', i * i % 7); END IF;
    IF i % 11 = 0 THEN CALL happen(i + 0.5, 'all_clear', i % 5); END IF;
  END LOOP;
END $$;
CALL pass(140);
SELECT DISTINCT name, regexp_replace(data ->> 'what', ' ?\d ?', '', 'g') FROM live
WHERE data ? 'what' ORDER BY 1, 2;
TABLE differences;

-- Replay changes nothing.
SELECT count(*) AS entries FROM deal.audit \gset
SELECT count(*) AS replayed FROM replayed \gset
CALL settle();
SELECT count(*) - :entries FROM deal.audit;

-- Every action succeeds when it is due, even one that fails or needs approval.  The clock
-- stops at to_time.
SELECT deal.create_action('guarded', notify => 'c', approver => current_user::regrole) \gset
CALL scene($$ON a: alarm DO
  j: jam(what := 'valve') AFTER '1 s';
  g: guarded() AFTER j + '1 s';
  WAIT g;
  say(what := g.status);
  WAIT '5 s';
  say(what := 'end');$$);
CALL happen(0, 'alarm');
SELECT s(at), kind, name, data FROM deal.replay(t(0), t(7));
SELECT s(max(at)) FROM deal.replay(t(0), t(6.999999));
