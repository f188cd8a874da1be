-- Plain DDL on what a rule uses is refused, or followed.
\set ON_ERROR_STOP on
\set QUIET on
\i sql/include/setup.sql
SELECT no_plan();

SET client_min_messages = warning;
CREATE SCHEMA m;
CREATE TYPE m.mood AS ENUM ('calm', 'angry');
CREATE TABLE m.e (at timestamptz, n int, mood m.mood, spare int);
CREATE TABLE m.known AS SELECT 1 AS n;
CREATE FUNCTION m.twice(n int) RETURNS int IMMUTABLE RETURN n * 2;
SELECT deal.create_event('m.e'), deal.create_action('m.act', 'n int', notify => 'c'),
  deal.create_rule('m.r', $$DETECT m.d(n := m.twice(e.n))
    ON e: m.e(mood = 'angry'), k: (SELECT n FROM m.known WHERE n = e.n)$$),
  deal.create_rule('outside', 'ON d: m.d DO m.act(n := d.n)') \gset

SELECT throws_ok(command, state::char(5), NULL, command) FROM (VALUES
  ('DROP TABLE m.e', '2BP01'), ('DROP TABLE m.d', '2BP01'), ('DROP TABLE m.known', '2BP01'),
  ('DROP FUNCTION m.twice', '2BP01'), ('DROP TRIGGER deal_capture ON m.e', '2BP01'),
  ('ALTER TABLE m.e DROP n', '2BP01'), ('ALTER TABLE m.known DROP n', '2BP01'),
  ('ALTER TABLE m.d DROP n', '2BP01'),
  ('ALTER TABLE m.e RENAME TO f', '2BP01'), ('ALTER TABLE m.e RENAME n TO o', '2BP01'),
  ('ALTER TABLE m.d RENAME TO f', '2BP01'), ('ALTER TABLE m.known RENAME TO f', '2BP01'),
  ('ALTER TABLE m.e SET SCHEMA public', '2BP01'), ('ALTER SCHEMA m RENAME TO o', '2BP01'),
  ('ALTER FUNCTION m.twice RENAME TO f', '2BP01'),
  ($$ALTER TYPE m.mood RENAME VALUE 'angry' TO 'cross'$$, '2BP01'),
  ('ALTER TABLE m.e ALTER n TYPE text', '0A000'),
  ('ALTER TRIGGER deal_capture ON m.e RENAME TO other', '0A000'),
  ('ALTER TABLE reading RENAME at TO stamp', '42703'), ('ALTER TABLE reading DROP at', '42703'),
  ('ALTER TABLE reading ALTER at TYPE date', '42804')) v(command, state);

ALTER TABLE m.e ALTER spare TYPE text;
ALTER TABLE m.e RENAME spare TO unused;
ALTER TYPE m.mood ADD VALUE 'glad';
INSERT INTO m.e VALUES (t(0), 1, 'angry', 'x'), (t(0), 1, 'glad', 'x'); :sync
CREATE OR REPLACE FUNCTION m.twice(n int) RETURNS int IMMUTABLE RETURN n * 20;
INSERT INTO m.e VALUES (t(1), 1, 'angry', 'x'); :sync
SELECT results_eq($$SELECT (args ->> 'n')::int FROM deal.actions ORDER BY id$$, 'VALUES (2), (20)',
                  'harmless changes leave the rules working, with the new function');

CREATE TABLE zoned (at timestamptz);
SELECT deal.create_event('zoned') \gset
ALTER TABLE zoned RENAME TO renamed;
SELECT deal.create_rule('renamed', 'DETECT seen ON r: renamed') \gset
INSERT INTO renamed VALUES (t(2)); :sync
SELECT is(count(*), 1::bigint, 'an unused event table can be renamed') FROM seen;
INSERT INTO renamed VALUES (t(3));
DROP TABLE renamed CASCADE;
SELECT set_eq('SELECT name FROM deal.rules', ARRAY['m.r', 'outside'], 'DROP TABLE CASCADE drops its rule');

SELECT deal.pause() \gset
INSERT INTO m.e VALUES (t(4), 1, 'angry', 'x');
DROP SCHEMA m CASCADE;
SELECT deal.resume() \gset
:sync
SELECT is_empty('SELECT name FROM deal.rules UNION SELECT name FROM deal.action_types',
                'DROP SCHEMA CASCADE drops what is in it and what depends on it');
SELECT set_eq('SELECT name::text FROM deal.events', ARRAY['reading', 'seen'], 'and its event tables');
SELECT set_eq('SELECT status FROM deal.actions', ARRAY['cancelled'], 'and cancels its actions');
SELECT is(last_error, NULL, 'the detector never failed') FROM deal.status;

SELECT deal.create_rule('r', 'DETECT d ON r: reading') \gset
SELECT throws_ok('DROP EXTENSION deal', '2BP01', NULL, 'event tables depend on the extension');
DROP EXTENSION deal CASCADE;
SELECT lives_ok('INSERT INTO reading VALUES (NULL)', 'the table is an ordinary one again');
SELECT is_empty($$SELECT proname FROM pg_proc WHERE proname LIKE 'deal\_%'$$, 'no function is left');
CREATE EXTENSION deal;
SELECT deal.create_event('reading'), deal.create_rule('r', 'DETECT again ON r: reading') \gset
INSERT INTO reading VALUES (now()); :sync
SELECT is(count(*), 1::bigint, 'the extension works when it is created again') FROM again;

SELECT finish();
