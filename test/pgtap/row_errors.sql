-- A rule that fails on one row skips that match, says so, and stops nothing.
\set ON_ERROR_STOP on
\set QUIET on
\i sql/include/setup.sql
SELECT no_plan();

CREATE TABLE checked (at timestamptz, n int CHECK (n <> 2));
CREATE TABLE guarded (at timestamptz, n int);
CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF new.n = 2 THEN RAISE 'not two'; END IF;
  RETURN new;
END $$;
CREATE TRIGGER guard AFTER INSERT ON guarded FOR EACH ROW EXECUTE FUNCTION guard();
SELECT deal.create_event('checked'), deal.create_event('guarded'),
       deal.create_action('act', 'n int', notify => 'c') \gset

CREATE TABLE trial (name text, error text, definition text);
INSERT INTO trial VALUES
  ('filter', 'division by zero', 'DETECT a(n := r.sensor) ON r: reading(1 / value > 0)'),
  ('join', 'division by zero', $$DETECT b(n := r.sensor) ON r: reading(sensor > 0),
     q: reading(sensor = 0 AND value / r.value > 0) BEFORE r WITHIN '1 min'$$),
  ('aggregate', 'division by zero', $$DETECT c(n := r.sensor, total := sum(1 / w.value))
     ON r: reading, COLLECT w: reading UP TO r WITHIN '1 s'$$),
  ('lookup', 'division by zero', 'DETECT d(n := r.sensor) ON r: reading, w: (SELECT 1 / r.value AS x) WHERE w.x > 0'),
  ('where', 'division by zero', 'DETECT e(n := r.sensor) ON r: reading WHERE 1 / r.value > 0'),
  ('output', 'division by zero', 'DETECT f(n := r.sensor, x := 1 / r.value) ON r: reading'),
  ('key', 'division by zero', $$DETECT g(n := r.sensor) ON r: reading ONCE PER (1 / r.value) COOLDOWN '1 s'$$),
  ('argument', 'division by zero', 'ON r: reading DO act(n := r.sensor / r.value)'),
  ('constraint', 'violates check constraint', 'DETECT checked(n := r.sensor) ON r: reading'),
  ('trigger', 'not two', 'DETECT guarded(n := r.sensor) ON r: reading'),
  ('sync', 'cannot be called from a rule', $$DETECT h(n := r.sensor) ON r: reading
     WHERE CASE WHEN r.value = 0 THEN deal.sync()::text = '' ELSE true END$$);
INSERT INTO reading VALUES (t(0), 0, 1);
SELECT deal.advance(t(5)) \gset
SELECT count(deal.create_rule(quote_ident(name), definition)) FROM trial \gset
SELECT deal.create_rule('sound', 'DETECT sound(n := r.sensor) ON r: reading') \gset
INSERT INTO reading VALUES (t(10), 1, 1), (t(20), 2, 0), (t(30), 3, 1);
SELECT deal.advance(t(40)) \gset
:sync
CREATE FUNCTION made(wanted text) RETURNS text
RETURN (SELECT string_agg(data ->> 'n', ' ' ORDER BY at) FROM deal.audit
        WHERE rule = quote_ident(wanted) AND kind IN ('detected', 'issued'));

SELECT is(made(name), '1 3', name || ': only that match is skipped') FROM trial
WHERE name NOT IN ('constraint', 'trigger');
SELECT results_eq('SELECT n FROM checked ORDER BY at', ARRAY[1, 3], 'constraint: the other rows are stored');
SELECT results_eq('SELECT n FROM guarded ORDER BY at', ARRAY[1, 3], 'trigger: the other rows are stored');
SELECT matches((SELECT string_agg(data::text, '') FROM deal.audit
                WHERE kind = 'error' AND rule = quote_ident(trial.name)), error, name || ': audited')
FROM trial;
SELECT is((r.state, r.errors, r.last_error ~ t.error)::text, '(running,1,t)', t.name || ': counted')
FROM trial t LEFT JOIN deal.rules r ON r.name = quote_ident(t.name);
SELECT is(made('sound'), '1 2 3', 'another rule goes on');

ALTER SYSTEM SET deal.rule_timeout = '500 ms';
SELECT pg_reload_conf() \gset
SELECT deal.create_rule('slow', $$
  DETECT slow(n := r.sensor) ON r: reading, w: (SELECT pg_sleep(r.value)::text AS x)$$) \gset
:sync
INSERT INTO reading VALUES (t(50), 4, 3600), (t(60), 5, 0); :sync
SELECT is(made('slow'), '5', 'a lookup that runs too long is cut off');
SELECT matches(last_error, 'timeout', 'and says why') FROM deal.rules WHERE name = 'slow';
SELECT is(last_error, NULL, 'the detector itself never failed') FROM deal.status;

SELECT finish();
