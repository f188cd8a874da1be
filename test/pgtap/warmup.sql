-- Definitions take effect in order with the events, with their windows warmed up.
\set ON_ERROR_STOP on
\set QUIET on
\i sql/include/setup.sql
SELECT no_plan();

CREATE FUNCTION made(wanted text) RETURNS text
RETURN (SELECT string_agg(format('%s@%s', data ->> 'n', s(at)), ' ' ORDER BY at, id) FROM deal.audit
        WHERE name = wanted AND kind = 'detected');
CREATE FUNCTION define(name text, n text, query text) RETURNS void
RETURN deal.create_rule(name, format('DETECT %s(n := %s) ON %s', name, n, query), replace => true);
\set sum 'r: reading, COLLECT w: reading UP TO r WITHIN ''1 min'''
\set silence 'r: reading, NOT reading(sensor = r.sensor) AFTER r WITHIN ''10 s'''
\set calm 'r: reading ONCE PER (r.sensor) COOLDOWN ''1 min'''

INSERT INTO reading VALUES (t(0), 1), (t(15), 2), (t(20), 3); :sync
SELECT define('total', 'count(w)', :'sum'), define('silent', 'r.sensor', :'silence'),
       define('calm', 'r.sensor', :'calm'),
       define('pair', 'a.sensor', $$a: reading, b: reading AFTER a WITHIN '7 s'$$) \gset
INSERT INTO reading VALUES (t(22), 4);
SELECT deal.advance(t(26)) \gset
:sync
SELECT is(made('pair'), '2@22 3@22', 'new rows join stored ones, and the past does not fire');
SELECT is(made('silent'), '2@25', 'an absence that was pending fires, and a past one does not');
SELECT is(made('total'), '3@20 4@22', 'stored rows count once, also in a window that was still open');

SELECT define('total', '-count(w)', :'sum'), define('silent', '-r.sensor', :'silence'),
       define('calm', '-r.sensor', :'calm') \gset
INSERT INTO reading VALUES (t(27), 4), (t(28), 5);
SELECT deal.advance(t(40)) \gset
:sync
SELECT is(made('silent'), '2@25 -3@30 -4@37 -5@38', 'replacing loses no pending absence');
SELECT is(made('total'), '3@20 4@22 -5@27 -6@28', 'and counts no row twice');
SELECT is(made('calm'), '4@22 -5@28', 'a cooldown survives it');

SELECT deal.disable_rule('total') \gset
INSERT INTO reading VALUES (t(41), 6);
SELECT deal.advance(t(45)) \gset
SELECT deal.enable_rule('total') \gset
INSERT INTO reading VALUES (t(46), 6);
SELECT deal.advance(t(50)) \gset
:sync
SELECT is(made('total'), '3@20 4@22 -5@27 -6@28 -8@46', 'rows that a disabled rule missed warm it up');

BEGIN;
INSERT INTO reading VALUES (t(201), 1);
SELECT define('inside', 'r.sensor', 'r: reading'), define('counted', 'count(w)', :'sum') \gset
INSERT INTO reading VALUES (t(202), 2);
SAVEPOINT undone;
SELECT deal.drop_rule('inside') \gset
ROLLBACK TO undone;
INSERT INTO reading VALUES (t(203), 3);
SELECT define('inside', '-r.sensor', 'r: reading') \gset
INSERT INTO reading VALUES (t(204), 4);
SELECT deal.advance(t(205)) \gset
COMMIT; :sync
SELECT is(made('inside'), '2@202 3@203 -4@204', 'definitions and rows in one transaction');
SELECT is(made('counted'), '1@201 2@202 3@203 4@204', 'whose rows count once');

SELECT deal.pause() \gset
INSERT INTO reading VALUES (t(301), 1);
SELECT define('queued', 'r.sensor', 'r: reading'), define('waiting', 'count(w)', :'sum') \gset
INSERT INTO reading VALUES (t(302), 2);
SELECT deal.disable_rule('queued') \gset
INSERT INTO reading VALUES (t(303), 3);
SELECT deal.enable_rule('queued') \gset
INSERT INTO reading VALUES (t(304), 4);
SELECT deal.drop_rule('queued') \gset
INSERT INTO reading VALUES (t(305), 5);
SELECT deal.advance(t(310)), deal.resume() \gset
:sync
SELECT is(made('queued'), '2@302 4@304', 'definitions and rows that waited through a pause');
SELECT is(made('waiting'), '1@301 2@302 3@303 4@304 5@305', 'whose rows count once');
SELECT is_empty($$SELECT data FROM deal.audit WHERE kind = 'error'$$, 'no rule failed');

SELECT finish();
