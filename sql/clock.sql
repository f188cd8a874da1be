-- The clocks, and stopping and waiting for the detector.
\set ECHO none
\i sql/include/setup.sql
\set ECHO all
\set SHOW_CONTEXT never
SELECT deal.set_clock('sun'); :state
SELECT deal.set_clock(NULL); :state
SELECT deal.advance(NULL); :state
SELECT deal.advance('infinity'); :state
SELECT deal.create_rule('silent', $$DETECT silent ON r: reading, NOT reading AFTER r WITHIN '10 s'$$) \gset
:sync
SELECT state, clock, clock_time, backlog, lag FROM deal.status;

-- The data clock moves at commit, and never backwards.
INSERT INTO reading VALUES (t(5));
SELECT deal.advance(t(1)) \gset
BEGIN;
SELECT deal.advance(t(100)) \gset
ROLLBACK; :sync
SELECT s(clock_time) FROM deal.status;
SELECT deal.advance(t(14.999999)) \gset
:sync
SELECT count(*) FROM silent;
SELECT deal.advance(t(15)) \gset
:sync
SELECT s(at) FROM silent;

BEGIN;
INSERT INTO reading VALUES (t(20));
SELECT deal.sync(); :state
ROLLBACK;
BEGIN;
SELECT deal.advance(t(20)) \gset
SELECT deal.sync(); :state
ROLLBACK;

SELECT deal.pause(), deal.pause() \gset
SELECT deal.sync(); :state
INSERT INTO reading VALUES (t(20));
INSERT INTO reading VALUES (t(40));
SELECT state, s(clock_time), backlog, lag > '0' FROM deal.status;
SELECT deal.resume(), deal.resume() \gset
:sync
SELECT state, s(clock_time), backlog, lag FROM deal.status;
SELECT s(at) FROM silent ORDER BY at;

SELECT deal.set_clock('wall') \gset
SELECT deal.advance(now()); :state
SELECT kind, data, actor FROM deal.audit WHERE kind IN ('clock', 'paused', 'resumed') ORDER BY id;
