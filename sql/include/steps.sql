-- What the tests of steps share.  A file is a row of scenes on the data clock.  Each has a
-- day of its own, and its times are written as seconds since the start of that day.
CREATE EXTENSION deal;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
\pset format unaligned
\pset tuples_only on
\pset fieldsep ' | '
\pset null '-'

CREATE TABLE scene AS SELECT timestamptz '2030-01-01' AS start;
CREATE FUNCTION t(seconds numeric) RETURNS timestamptz STABLE
RETURN (SELECT start + seconds * interval '1 s' FROM scene);
CREATE FUNCTION s(at timestamptz) RETURNS numeric STABLE
RETURN trim_scale(extract(epoch FROM at - t(0)));

CREATE TABLE alarm (at timestamptz, n int, word text);
CREATE TABLE reply (LIKE alarm);
CREATE TABLE all_clear (LIKE alarm);

CREATE FUNCTION echo(what text) RETURNS text RETURN what;
CREATE FUNCTION jam(what text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE 'jammed'; END $$;

-- say succeeds and jam fails as soon as they are due; ask waits for CALL answer.
SELECT deal.set_clock('data'), deal.create_event('alarm', 'at'), deal.create_event('reply', 'at'),
       deal.create_event('all_clear', 'at'),
       deal.create_action('say', 'what text', function => 'public.echo'),
       deal.create_action('jam', 'what text', function => 'public.jam', retries => 0),
       deal.create_action('ask', 'what text', notify => 'questions', retries => 0) \gset

CREATE PROCEDURE settle() LANGUAGE plpgsql AS $$
BEGIN
  COMMIT;
  PERFORM deal.sync();
END $$;

-- Drops the rules of the last scene, and defines these as rule_1, rule_2 and so on.
CREATE PROCEDURE scene(VARIADIC rules text[]) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM deal.drop_rule(name) FROM deal.rules ORDER BY name DESC;
  UPDATE scene SET start = start + '1 day';
  PERFORM deal.advance(t(-1));
  CALL settle();
  PERFORM deal.create_rule('rule_' || n, rule) FROM unnest(rules) WITH ORDINALITY r(rule, n);
  CALL settle();
END $$;

-- Second by second, so that hooks end when they are due.
CREATE PROCEDURE pass(seconds numeric) LANGUAGE plpgsql AS $$
BEGIN
  CALL settle();
  FOR second IN (SELECT ceil(s(clock_time)) FROM deal.status) .. floor(seconds) LOOP
    PERFORM deal.advance(t(second));
    CALL settle();
  END LOOP;
END $$;

-- Inserts an event on time.  Its own instant stays open.
CREATE PROCEDURE happen(seconds numeric, event regclass, n int DEFAULT 1, word text DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
  CALL pass(ceil(seconds) - 1);
  EXECUTE format('INSERT INTO %s VALUES ($1, $2, $3)', event) USING t(seconds), n, word;
  CALL settle();
END $$;

CREATE PROCEDURE answer(seconds numeric, what text, result jsonb DEFAULT NULL,
                        error text DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
  CALL pass(seconds);
  PERFORM deal.claim('questions', lease => '1 h');
  PERFORM CASE WHEN answer.error IS NULL THEN deal.ack(id, answer.result)
               ELSE deal.fail(id, answer.error) END
  FROM deal.actions WHERE status = 'delivered' AND args ->> 'what' = what;
  CALL settle();
END $$;

-- The scene's actions: when each is due, and how it stands.
CREATE VIEW story AS
SELECT s(due_at), action || coalesce(' ' || (args ->> 'what'), '') AS what,
       status || coalesce(': ' || error, '') AS status
FROM deal.actions a
WHERE NOT EXISTS (SELECT FROM deal.runs WHERE id = a.run_id AND started_at < t(0))
  AND (run_id IS NOT NULL OR due_at >= t(0))
ORDER BY 1, 2, 3;

CREATE VIEW runs AS
SELECT rule, s(started_at) AS started, s(ended_at) AS ended, status
FROM deal.runs WHERE started_at >= t(0) ORDER BY 2, 1, 3, 4;

CREATE VIEW errors AS
SELECT s(at), rule, data ->> 'sqlstate' AS sqlstate, data ->> 'message' AS message
FROM deal.audit WHERE kind = 'error' AND at >= t(0) ORDER BY id;
