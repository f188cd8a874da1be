-- A run finishes under the version of the rule that started it.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

\set SHOW_CONTEXT never
\set old 'ON a: alarm UNTIL c: all_clear(n = a.n) DO WAIT ''5 s'' WHEN r: reply(n = a.n) THEN say(what := ''old reply''); ELSE say(what := ''old time-out''); END WAIT;'
-- Three runs are waiting at the change: one gets its event, one is cancelled, one times out.
CREATE PROCEDURE play(change text) LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO alarm SELECT t(0), generate_series(1, 3);
  CALL pass(1);
  EXECUTE change;
  CALL happen(2, 'reply', 1);
  CALL happen(3, 'all_clear', 2);
  CALL happen(4, 'alarm', 4);
  CALL pass(10);
END $$;

CALL scene(:'old');
CALL play($$SELECT deal.create_rule('rule_1', 'ON a: alarm DO say(what := ''new'');', replace => true)$$);
TABLE story;
TABLE runs;

CALL scene(:'old');
CALL play($$SELECT deal.disable_rule('rule_1')$$);
TABLE story;
TABLE runs;

CALL scene(:'old');
CALL play($$SELECT deal.drop_rule('rule_1')$$);
TABLE story;
TABLE runs;

-- A run whose table or action has gone with its rule comes to an end, and harms no other.
CREATE TABLE doomed (word text);
SELECT deal.create_action('doomed', function => 'pg_catalog.pi') \gset
CALL scene($$ON a: alarm DO WAIT '2 s'; IF d: (SELECT word FROM doomed) THEN say(what := d.word); END IF;$$,
           $$ON a: alarm DO WAIT '2 s'; doomed();$$,
           $$ON a: alarm DO WAIT '2 s'; say(what := 'unharmed');$$);
CALL happen(0, 'alarm');
SELECT deal.drop_rule('rule_1'), deal.drop_rule('rule_2'), deal.drop_action('doomed') \gset
DROP TABLE doomed;
CALL pass(3);
TABLE story;
SELECT rule, status FROM runs;
SELECT last_error FROM deal.status;
