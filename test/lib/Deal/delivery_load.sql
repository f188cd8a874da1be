-- The load under which deliveries are crashed.  Each reading leads to one action
-- for each target; :url is the receiver's.
CREATE TABLE reading (at timestamptz NOT NULL DEFAULT clock_timestamp(), n serial);
SELECT deal.create_event('reading', time_column => 'at');

-- It has no key, which would turn a second effect into an error.
CREATE TABLE effect (n int);

-- The sleep lets a kill find the effect made but not committed.
CREATE FUNCTION take_effect(n int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO effect VALUES (n);
  PERFORM pg_sleep(0.01);
  RETURN n;
END
$$;

SELECT deal.create_action('hook', 'n int', function => 'public.take_effect',
                          retries => 1000, timeout => '2 s');
SELECT deal.create_action('post', 'n int', url => :'url', retries => 1000, timeout => '2 s');
SELECT deal.create_action('command', 'n int', notify => 'valves', retries => 1000);
SELECT deal.create_rule('react', $$
  ON r: reading DO hook(n := r.n); post(n := r.n); command(n := r.n);
$$);

CREATE PROCEDURE run_writer(seed int) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM setseed(hashint8(seed + 1000 * last_value) / 2.0 ^ 31) FROM reading_n_seq;
  LOOP
    INSERT INTO reading SELECT FROM generate_series(1, 1 + floor(random() * 4)::int);
    IF random() < 0.1 THEN ROLLBACK; ELSE COMMIT; END IF;
    PERFORM pg_sleep(random() * 0.1);
    COMMIT;
  END LOOP;
END
$$;

-- A lease began between asked_at and granted_at.
CREATE TABLE lease (id bigint, attempt int, actuator int, asked_at timestamptz,
                    granted_at timestamptz);

-- What the actuators did in the outside world.
CREATE TABLE delivery (id bigint, args jsonb);

-- It claims, acts and answers in three transactions, so that a crash can come between
-- any two.  It ignores the first lease of some actions, for the others to take over.
CREATE PROCEDURE run_actuator(actuator int) LANGUAGE plpgsql AS $$
DECLARE
  asked_at timestamptz;
  claimed delivery[];
BEGIN
  LOOP
    asked_at := clock_timestamp();
    WITH c AS MATERIALIZED (SELECT * FROM deal.claim('valves', 2, lease => '1 s')),
         l AS (INSERT INTO lease SELECT id, attempt, actuator, asked_at, clock_timestamp() FROM c)
    SELECT array_agg((id, args)::delivery) INTO claimed FROM c WHERE attempt > 1 OR id % 7 > 0;
    PERFORM pg_sleep(0.005);
    COMMIT;
    INSERT INTO delivery SELECT * FROM unnest(claimed);
    COMMIT;
    PERFORM pg_sleep(0.005);
    PERFORM deal.ack(id) FROM unnest(claimed);
    COMMIT;
  END LOOP;
END
$$;
