-- The baseline: a queue table with leases, and a history row for each step.  Every
-- step is one statement for its whole batch.
CREATE SCHEMA plain;

CREATE TABLE plain.reading(LIKE reading INCLUDING DEFAULTS);

CREATE TABLE plain.job(
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  action      text NOT NULL,
  args        jsonb NOT NULL,
  status      text NOT NULL DEFAULT 'pending',
  due_at      timestamptz NOT NULL DEFAULT now(),
  lease_until timestamptz,
  attempts    int NOT NULL DEFAULT 0
);
CREATE INDEX ON plain.job (due_at, id) WHERE status = 'pending';
CREATE INDEX ON plain.job (lease_until) WHERE status = 'delivered';

CREATE TABLE plain.history(
  id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at     timestamptz NOT NULL DEFAULT clock_timestamp(),
  job_id bigint NOT NULL,
  step   text NOT NULL,
  actor  text NOT NULL DEFAULT current_user,
  data   jsonb
);

CREATE FUNCTION plain.issue() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  WITH issued AS (
    INSERT INTO plain.job (action, args)
    SELECT 'command', jsonb_build_object('n', n) FROM readings RETURNING id, args)
  INSERT INTO plain.history (job_id, step, data) SELECT id, 'issued', args FROM issued;
  NOTIFY commands;
  RETURN NULL;
END $$;

CREATE TRIGGER issue AFTER INSERT ON plain.reading REFERENCING NEW TABLE AS readings
FOR EACH STATEMENT EXECUTE FUNCTION plain.issue();

-- A queue's statistics are always out of date, so its functions insist on the indexes.
CREATE FUNCTION plain.claim(max_count int) RETURNS SETOF plain.job LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off AS $$
BEGIN
  RETURN QUERY
  WITH claimed AS (
    UPDATE plain.job
    SET status = 'delivered', attempts = attempts + 1, lease_until = now() + interval '30 s'
    WHERE id = ANY (ARRAY(SELECT id FROM plain.job WHERE status = 'pending' AND due_at <= now()
                          ORDER BY due_at, id LIMIT max_count FOR UPDATE SKIP LOCKED))
    RETURNING *),
  recorded AS (
    INSERT INTO plain.history (job_id, step, data)
    SELECT id, 'delivered', jsonb_build_object('attempt', attempts) FROM claimed)
  SELECT * FROM claimed;
END $$;

-- The lease, unlike the status, does not tempt the planner with the index of leases.
CREATE FUNCTION plain.ack_all(ids bigint[], OUT acked int) LANGUAGE plpgsql
SET enable_seqscan = off AS $$
BEGIN
  WITH done AS (
    UPDATE plain.job SET status = 'succeeded', lease_until = NULL
    WHERE id = ANY (ids) AND lease_until IS NOT NULL RETURNING id)
  INSERT INTO plain.history (job_id, step) SELECT id, 'succeeded' FROM done;
  GET DIAGNOSTICS acked = ROW_COUNT;
END $$;

CREATE FUNCTION plain.ack(wanted bigint, OUT acked int) LANGUAGE plpgsql
SET enable_seqscan = off AS $$
BEGIN
  WITH done AS (
    UPDATE plain.job SET status = 'succeeded', lease_until = NULL
    WHERE id = wanted AND lease_until IS NOT NULL RETURNING id)
  INSERT INTO plain.history (job_id, step) SELECT id, 'succeeded' FROM done;
  GET DIAGNOSTICS acked = ROW_COUNT;
END $$;
