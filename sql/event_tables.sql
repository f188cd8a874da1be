-- Making event tables, and which times they accept.
\set ECHO none
\i sql/include/setup.sql
\set ECHO all
\set SHOW_CONTEXT never
CREATE TABLE e (ends timestamp, starts timestamp, n int);
CREATE VIEW v AS TABLE e;
CREATE TEMP TABLE temporary (at timestamptz);
SELECT deal.create_event(NULL); :state
SELECT deal.create_event('v', 'ends'); :state
SELECT deal.create_event('temporary'); :state
SELECT deal.create_event('e'); :state
SELECT deal.create_event('e', NULL); :state
SELECT deal.create_event('e', 'n'); :state
SELECT deal.create_event('e', 'ends', since_column => 'n'); :state
SELECT deal.create_event('e', 'ends', lateness => '-1 s'); :state
SELECT deal.create_event('e', 'ends', lateness => NULL); :state
SELECT deal.create_event('e', 'ends', lateness => '2 days'); :state
SELECT deal.create_event('e', 'ends', time_zone => 'Mars/Olympus'); :state
SELECT deal.drop_event('e'); :state

-- Local times are read in the given zone, or else in the definer's.
CREATE TABLE local (at timestamp);
SET timezone = 'America/New_York';
SELECT deal.create_event('local') \gset
SET timezone = 'UTC';
BEGIN;
SELECT deal.create_event('e', 'ends', 'starts', time_zone => 'Asia/Tokyo') \gset
SHOW timezone;
COMMIT;
SELECT * FROM deal.events ORDER BY name::text;
SELECT deal.create_rule('e', 'DETECT seen(n := x.n, length := x.at - x.since) ON x: e'),
       deal.create_rule('local', 'DETECT seen(n := 0) ON x: local') \gset
INSERT INTO e VALUES ('2020-01-01 09:00:05', '2020-01-01 09:00:02', 1);
INSERT INTO local VALUES ('2019-12-31 19:00:06'); :sync
SELECT s(since), s(at), n, length FROM seen ORDER BY at;

INSERT INTO reading VALUES (NULL); :state
INSERT INTO reading VALUES ('infinity'); :state
INSERT INTO e VALUES ('2020-01-01', NULL); :state
INSERT INTO e VALUES ('2020-01-01', '-infinity'); :state
INSERT INTO e VALUES ('2020-01-01', '2020-01-02'); :state

-- A late row is matched and counted.  Rows beyond max_age are only stored.
SELECT deal.create_rule('reading', 'DETECT got(n := r.sensor) ON r: reading') \gset
INSERT INTO reading VALUES (t(100), 1); :sync
INSERT INTO reading VALUES (t(50), 2); :sync
INSERT INTO reading VALUES (t(-90000), 3), (t(-90001), 4); :sync
SELECT array_agg(n ORDER BY n), (SELECT count(*) FROM reading) FROM got;
SELECT name, data FROM deal.audit WHERE kind = 'late' ORDER BY id;

-- On the wall clock a row from the future happens on arrival.
SELECT deal.set_clock('wall') \gset
SELECT max(id) AS last FROM deal.audit \gset
INSERT INTO reading VALUES (now() + '1 day', 5); :sync
SELECT at BETWEEN now() - interval '1 h' AND now() FROM got WHERE n = 5;
SELECT kind, name FROM deal.audit WHERE id > :last ORDER BY kind;
