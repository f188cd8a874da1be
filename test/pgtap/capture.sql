-- Every committed row is one event, however it was written and whatever it holds.
\set ON_ERROR_STOP on
\set QUIET on
\i sql/include/setup.sql
SELECT no_plan();

CREATE TABLE seen (at timestamptz, n int);
SELECT deal.create_event('seen'), deal.create_rule('r', 'DETECT seen(n := r.sensor) ON r: reading') \gset
CREATE FUNCTION news() RETURNS int[] BEGIN ATOMIC
  WITH gone AS (DELETE FROM seen RETURNING n) SELECT array_agg(n ORDER BY n) FROM gone;
END;

COPY reading (at, sensor) FROM stdin;
2020-01-01	1
2020-01-01	2
\.
MERGE INTO reading USING (VALUES (2), (3)) v(n) ON sensor = n
WHEN MATCHED THEN UPDATE SET value = 1 WHEN NOT MATCHED THEN INSERT VALUES (t(0), n); :sync
SELECT is(news(), '{1,2,3}', 'COPY and MERGE');

BEGIN;
INSERT INTO reading VALUES (t(0), 1);
SAVEPOINT a;
INSERT INTO reading SELECT t(0), 2 FROM generate_series(1, 100000);
SAVEPOINT b;
INSERT INTO reading VALUES (t(0), 3);
RELEASE b;
ROLLBACK TO a;
INSERT INTO reading VALUES (t(0), 4);
RELEASE a;
COMMIT;
BEGIN;
INSERT INTO reading VALUES (t(0), 5);
ROLLBACK; :sync
SELECT is(news(), '{1,4}', 'rolled-back rows are no events');

CREATE TABLE whole (at timestamptz, part int, n int) PARTITION BY LIST (part);
CREATE TABLE part1 PARTITION OF whole FOR VALUES IN (1);
SELECT deal.create_event('whole'), deal.create_rule('whole', 'DETECT seen(n := w.n) ON w: whole') \gset
CREATE TABLE part2 (n int, gone text, part int, at timestamptz);
ALTER TABLE part2 DROP gone;
ALTER TABLE whole ATTACH PARTITION part2 FOR VALUES IN (2);
SELECT throws_ok($$SELECT deal.create_event('part1')$$, '42710', NULL, 'a partition is no second event table');
INSERT INTO whole VALUES (t(0), 1, 1), (t(0), 2, 2);
INSERT INTO part2 VALUES (3, 2, t(0)); :sync
SELECT is(news(), '{1,2,3}', 'partitions with their own column order');
BEGIN;
UPDATE whole SET part = 3 - part;
INSERT INTO whole VALUES (t(0), 1, 4);
DELETE FROM whole WHERE n = 1;
INSERT INTO whole VALUES (t(0), 2, 5);
COMMIT; :sync
SELECT is(news(), '{4,5}', 'a row that moves is no event');
MERGE INTO whole w USING (VALUES (6), (4), (7), (5)) v(n) ON w.n = v.n
WHEN MATCHED THEN UPDATE SET part = 3 - part WHEN NOT MATCHED THEN INSERT VALUES (t(0), 1, v.n); :sync
SELECT is(news(), '{6,7}', 'nor is one that MERGE moves among its inserts');

SELECT deal.create_rule('r', $$DETECT seen(n := r.sensor) ON r: reading(value >= 950 OR value IS NULL)$$, true),
       deal.create_rule('high', 'DETECT seen(n := -r.sensor) ON r: reading(value >= 950)') \gset
INSERT INTO reading VALUES (t(0), 1, 'NaN'), (t(0), 2, 'Infinity'), (t(0), 3, 0); :sync
SELECT is(news(), '{-2,1,2}', 'NaN is read as NULL');

CREATE TYPE mood AS ENUM ('calm', 'angry');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE pair AS (a int, b text);
CREATE TABLE rich (at timestamptz, m mood, p positive, list text[], c pair, big text,
                   twice int GENERATED ALWAYS AS (p * 2) STORED);
SELECT deal.create_event('rich'), deal.create_rule('rich', $$
  DETECT copy(m := a.m, p := a.p, list := a.list, c := a.c, big := a.big, twice := a.twice)
  ON a: rich(m > 'calm' AND 'x' = ANY (list) AND (c).a = p),
     b: rich(c = a.c AND big = a.big AND m = a.m) AFTER a WITHIN '5 s'$$) \gset
CREATE TABLE content AS
SELECT 1 AS n, string_agg(md5(i::text), '') AS big FROM generate_series(1, 32768) i
UNION ALL SELECT 2, repeat('squeezed', 10000);
SELECT deal.pause() \gset
INSERT INTO rich SELECT t(i), 'angry', n, '{x,NULL}', (n, 'b')::pair, big FROM generate_series(1, 2) i, content;
CREATE TABLE wanted AS SELECT m, p, list, c, big, twice FROM rich WHERE at = t(1);
TRUNCATE rich;
SELECT deal.resume() \gset
:sync
SELECT bag_eq('SELECT m, p, list, c, big, twice FROM copy', 'TABLE wanted',
              'user types and TOASTed values, after their rows are gone');

CREATE TABLE shifting (junk text, at timestamptz, n int);
SELECT deal.create_event('shifting'), deal.create_rule('shifting', 'DETECT seen(n := x.n) ON x: shifting'),
       deal.pause() \gset
INSERT INTO shifting VALUES ('junk', t(2), 1);
BEGIN;
INSERT INTO shifting VALUES ('junk', t(2), 2);
ALTER TABLE shifting DROP junk, ADD extra int DEFAULT 10;
INSERT INTO shifting VALUES (t(2), 3);
COMMIT;
SELECT deal.create_rule('shifting', 'DETECT seen(n := x.n + x.extra) ON x: shifting', true) \gset
INSERT INTO shifting VALUES (t(2), 4);
SELECT deal.resume() \gset
:sync
SELECT is(news(), '{1,2,3,14}', 'columns change while rows wait in the log');
SELECT is_empty($$SELECT data FROM deal.audit WHERE kind = 'error'$$, 'no rule failed');

SELECT finish();
