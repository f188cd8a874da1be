-- The life of an action, from its definition to its answer.
\set ECHO none
\i sql/include/setup.sql
\set ECHO all
\set SHOW_CONTEXT never
SELECT deal.create_action('a'); :state
SELECT deal.create_action('a', notify => ''); :state
SELECT deal.create_action('a', notify => 'c', retries => -1); :state
SELECT deal.create_action('a', notify => 'c', expires => '-1 s'); :state
SELECT deal.create_action('a', 'n', notify => 'c'); :state
SELECT deal.create_action('a', 'n nothing', notify => 'c'); :state
SELECT deal.create_action('a', 'n int, n int', notify => 'c'); :state
SELECT deal.create_action('a', 'n record', notify => 'c'); :state
SELECT deal.claim(NULL); :state
SELECT deal.claim('c', max_count => 0); :state
SELECT deal.claim('c', lease => '0'); :state
SELECT deal.ack(99); :state

-- Leases and pauses between attempts run in real time.
CREATE PROCEDURE await(action_id bigint, wanted text) LANGUAGE plpgsql AS $$
BEGIN
  WHILE (SELECT status <> wanted FROM deal.actions WHERE id = action_id) LOOP
    PERFORM pg_sleep(0.02);
  END LOOP;
END $$;
SET statement_timeout = '60 s';
SELECT deal.create_action('shut', 'n int', notify => 'c', retries => 1, expires => '1 min'),
       deal.create_rule('shut', $$ON r: reading DO shut(n := r.sensor) AFTER '30 s'$$) \gset
INSERT INTO reading SELECT t(0), n FROM generate_series(1, 5) n;
SELECT deal.advance(t(29.999999)) \gset
:sync
SELECT id, action, args, status, s(due_at), rule, run_id, attempts FROM deal.actions ORDER BY id;
SELECT count(*) FROM deal.claim('c');
SELECT deal.ack(1); :state
SELECT deal.advance(t(30)) \gset
:sync
SELECT count(*) FROM deal.claim('other');

-- 1 succeeds, and only the first answer counts.
SELECT * FROM deal.claim('c', 1, '1 h');
SELECT deal.ack(1, '{"ok": true}'), deal.ack(1, '"again"'), deal.fail(1, 'too late');
-- 2 fails, is tried again, and has no retries left.
SELECT id, attempt, deal.fail(id, 'stuck') FROM deal.claim('c', 1, '1 h');
CALL await(2, 'pending');
SELECT id, attempt, deal.fail(id, 'still stuck') FROM deal.claim('c', 1, '1 h');
-- 3 is never answered in time.
SELECT id, attempt FROM deal.claim('c', 1, '1 ms');
CALL await(3, 'pending');
SELECT id, attempt FROM deal.claim('c', 1, '1 ms');
CALL await(3, 'failed');
SELECT deal.ack(3);
-- 4 is answered after its lease: a failure no longer counts, but a success does.
SELECT id, attempt FROM deal.claim('c', 1, '1 ms');
CALL await(4, 'pending');
SELECT deal.fail(4, 'late'), deal.ack(4);
-- 5 is not claimed until it has expired.
SELECT deal.advance(t(89.999999)) \gset
:sync
SELECT status FROM deal.actions WHERE id = 5;
SELECT id, status FROM deal.runs ORDER BY id;
SELECT deal.advance(t(90)) \gset
:sync
SELECT count(*) FROM deal.claim('c');

SELECT id, status, attempts, result, error FROM deal.actions ORDER BY id;
SELECT id, status, s(started_at), s(ended_at) FROM deal.runs ORDER BY id;
SELECT action_id, string_agg(kind, ' ' ORDER BY id) FROM deal.audit WHERE action_id > 0 GROUP BY 1 ORDER BY 1;

-- A command whose cause came too late is never handed out.
INSERT INTO reading VALUES (t(-10), 6); :sync
SELECT status FROM deal.actions WHERE args = '{"n": 6}';

-- Dropping an action cancels what waits, and what is out is not tried again.
INSERT INTO reading SELECT t(90), n FROM generate_series(7, 9) n;
SELECT deal.advance(t(120)) \gset
:sync
BEGIN;
SELECT id FROM deal.claim('c', 1, '1 h');
SELECT id FROM deal.claim('c', 1, '1 ms');
SELECT deal.drop_action('shut', cascade => true) \gset
COMMIT;
SELECT deal.fail(7, 'stuck');
CALL await(8, 'failed');
SELECT id, status, error FROM deal.actions WHERE id >= 7 ORDER BY id;
