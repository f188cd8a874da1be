-- The limits on the size of a rule, and keywords used as names.
\set ON_ERROR_STOP on
\set QUIET on
\i sql/include/setup.sql
SELECT no_plan();

CREATE FUNCTION definition(rule text) RETURNS text
RETURN format('SELECT deal.create_rule(%L, %L, replace => true)', 'x', rule);
CREATE FUNCTION nested(depth int) RETURNS text
RETURN definition('DETECT d ON r: reading WHERE ' || repeat('(', depth) || 'true' || repeat(')', depth));
CREATE FUNCTION atoms(n int) RETURNS text
RETURN definition(format('DETECT d ON %s ALL WITHIN ''1 s''',
  (SELECT string_agg(format('r%s: reading(sensor = %1$s)', i), ', ') FROM generate_series(1, n) i)));

SELECT lives_ok(definition(rpad('DETECT d ON r: reading', 256 * 1024)), '256 kB');
SELECT throws_ok(definition(rpad('DETECT d ON r: reading', 256 * 1024 + 1)), '54000', NULL, 'a byte more');
SELECT lives_ok(nested(100), '100 brackets');
SELECT throws_ok(nested(101), NULL, 'brackets are nested more than 100 deep', '101 brackets');
SELECT throws_ok(definition('DETECT d ON r: reading(value > 0' || repeat('+1', 100000) || ')'),
                 '54001', NULL, 'a deep expression without brackets');
SELECT throws_ok(atoms(33), '54000', 'there are more than 32 atoms', '33 atoms');
SELECT lives_ok(atoms(32), '32 atoms');
INSERT INTO reading SELECT t(0), i FROM generate_series(1, 32) i; :sync
SELECT is(count(*), 1::bigint, 'which match') FROM d;

CREATE TABLE alarm (at timestamptz, after int, within int, cooldown int, once int);
CREATE TABLE timer (LIKE alarm);
CREATE TABLE collect (LIKE alarm);
SELECT deal.create_event('alarm'), deal.create_event('timer'), deal.create_event('collect') \gset
SELECT deal.create_rule('keywords', $$
  detect detect(near := collect.after, "On" := after.cooldown) -- where do
  on collect: alarm(after = 1 AND within = 2),
     after: timer(once = collect.once) after collect within '5 s',
     not collect between collect and after /* having */
  where after.cooldown > 0 AND CASE WHEN after.once = 4 THEN 'once per' <> 'do' END
$$) \gset
INSERT INTO alarm VALUES (t(1), 1, 2, 3, 4);
INSERT INTO timer VALUES (t(2), 1, 2, 7, 4);
SELECT deal.advance(t(10)) \gset
:sync
SELECT results_eq('SELECT near, "On" FROM detect', 'VALUES (1, 7)', 'keywords as names');

SELECT finish();
