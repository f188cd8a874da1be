-- Runs, and an action's way from its rule to its actuator:
--
--   scheduled --due--> pending --claim--> delivered --ack--> succeeded
--       ^                 ^                   |
--       |                 +--lease ends-------+--no retries left--> failed
--       +--fail, then a pause-----------------+
--
-- An action that is scheduled or pending can also expire, or be cancelled.

CREATE SEQUENCE deal_private.run_id;
CREATE SEQUENCE deal_private.action_id;

-- Written only by the detector, which learns of ended actions through the log.
CREATE TABLE deal_private.run (
  id           bigint PRIMARY KEY,
  rule_id      int NOT NULL,
  version_id   int NOT NULL,
  started_at   timestamptz NOT NULL,
  ended_at     timestamptz,
  open_actions int NOT NULL,
  key          jsonb
);

CREATE TABLE deal_private.action (
  id         bigint PRIMARY KEY,
  type_id    int NOT NULL,
  version_id int NOT NULL,
  run_id     bigint NOT NULL,
  audit_id   bigint NOT NULL,      -- of its issue
  due_at     timestamptz NOT NULL, -- on deal's clock, like the next two
  expires_at timestamptz NOT NULL,
  changed_at timestamptz,
  wake_at    timestamptz,          -- in real time: the end of a lease or a pause
  attempts   int NOT NULL DEFAULT 0,
  status     text NOT NULL DEFAULT 'scheduled',
  channel    text NOT NULL,
  args       jsonb NOT NULL,
  result     jsonb,
  error      text
);
CREATE INDEX ON deal_private.action (due_at) WHERE status = 'scheduled' AND attempts = 0;
CREATE INDEX ON deal_private.action (expires_at) WHERE status IN ('scheduled', 'pending');
CREATE INDEX ON deal_private.action (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX ON deal_private.action (channel, due_at, id) WHERE status = 'pending';

-- Every update is a change of status, and all that follows from one is done here.
CREATE FUNCTION deal_private.announce_changes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM changed) THEN
    RETURN NULL;
  END IF;

  INSERT INTO deal_private.audit
    (at, since, kind, version_id, owner, schema, name, run_id, action_id, cause_id, actor, data)
  SELECT a.changed_at, a.changed_at, a.status, a.version_id, v.owner, t.schema, t.name, a.run_id,
         a.id, a.audit_id, deal_private.acting_role(),
         jsonb_build_object('attempt', a.attempts)
         || CASE WHEN a.result IS NOT NULL THEN jsonb_build_object('result', a.result)
                 WHEN a.error IS NOT NULL THEN jsonb_build_object('error', a.error)
                 ELSE '{}' END
  FROM changed a
  JOIN deal_private.action_type t ON t.id = a.type_id
  JOIN deal_private.rule_version v ON v.id = a.version_id
  ORDER BY a.id;

  PERFORM pg_notify(a.channel, format('{"id":%s,"action":%s}', a.id, to_json(t.name)))
  FROM changed a JOIN deal_private.action_type t ON t.id = a.type_id
  WHERE a.status = 'pending' ORDER BY a.due_at, a.id;

  PERFORM deal_private.log_action_ended(run_id) FROM changed
  WHERE status NOT IN ('scheduled', 'pending', 'delivered');
  RETURN NULL;
END $$;

CREATE TRIGGER announce_changes AFTER UPDATE ON deal_private.action
REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION deal_private.announce_changes();
ALTER TABLE deal_private.action ENABLE ALWAYS TRIGGER announce_changes;

-- NULL when it is the scheduler that acts.
CREATE FUNCTION deal_private.acting_role() RETURNS text STABLE
RETURN CASE WHEN pg_backend_pid() IS DISTINCT FROM (deal_private.detector_report()).pid
            THEN pg_get_userbyid(deal_private.caller()) END;

-- Moves on the actions whose time has come, and says when to call again.  It
-- skips those that an actuator's transaction has locked, and soon looks again.
CREATE FUNCTION deal_private.dispatch(clock timestamptz, real_time timestamptz,
                                      OUT next_by_clock timestamptz, OUT next_real timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
  soon timestamptz := real_time + interval '100 ms';
BEGIN
  UPDATE deal_private.action a
  SET status = CASE WHEN a.attempts > t.retries OR t.is_dropped THEN 'failed' ELSE 'pending' END,
      error = CASE WHEN a.status = 'delivered' THEN 'the lease ended without an answer'
                   ELSE a.error END,
      changed_at = clock, wake_at = NULL
  FROM deal_private.action_type t
  WHERE t.id = a.type_id AND a.id = ANY (ARRAY(
    SELECT id FROM deal_private.action WHERE wake_at <= real_time FOR UPDATE SKIP LOCKED));

  UPDATE deal_private.action SET status = 'expired', changed_at = expires_at, wake_at = NULL
  WHERE id = ANY (ARRAY(
    SELECT id FROM deal_private.action
    WHERE status IN ('scheduled', 'pending') AND expires_at <= clock FOR UPDATE SKIP LOCKED));

  UPDATE deal_private.action SET status = 'pending', changed_at = due_at
  WHERE id = ANY (ARRAY(
    SELECT id FROM deal_private.action
    WHERE status = 'scheduled' AND attempts = 0 AND due_at <= clock FOR UPDATE SKIP LOCKED));

  next_real := coalesce((SELECT min(wake_at) FROM deal_private.action WHERE wake_at IS NOT NULL),
                        'infinity');
  next_by_clock := least(
    (SELECT min(due_at) FROM deal_private.action WHERE status = 'scheduled' AND attempts = 0),
    (SELECT min(expires_at) FROM deal_private.action WHERE status IN ('scheduled', 'pending')),
    'infinity');

  IF next_real <= real_time OR next_by_clock <= clock THEN
    next_real := soon;
    next_by_clock := 'infinity';
  END IF;
END $$;

CREATE FUNCTION deal_private.may_act(role oid, type deal_private.action_type) RETURNS boolean
STABLE PARALLEL SAFE
RETURN pg_has_role(role, (type).owner, 'USAGE')
       OR coalesce(pg_has_role(role, (type).actuator, 'USAGE'), false);

CREATE FUNCTION deal_private.claim(wanted_channel text, max_count int, lease interval)
RETURNS TABLE (id bigint, action text, args jsonb, due_at timestamptz, attempt int)
LANGUAGE plpgsql AS $$
DECLARE
  present timestamptz := deal_private.present_time();
  -- Even while the detector is away, nothing stale is handed out.
  stale timestamptz := CASE WHEN deal_private.clock_epoch() = 0 THEN present ELSE '-infinity' END;
  types int[];
  is_refused boolean;
BEGIN
  PERFORM deal_private.require(wanted_channel IS NOT NULL, 'channel must not be null');
  PERFORM deal_private.require(max_count > 0, 'max_count must be positive');
  PERFORM deal_private.require(lease > '0' AND lease <= '1 year',
                               'lease must be positive, and at most a year');

  SELECT array_agg(t.id) FILTER (WHERE deal_private.may_act(deal_private.caller(), t)),
         bool_or(t.channel = wanted_channel)
         AND NOT bool_or(t.channel = wanted_channel AND deal_private.may_act(deal_private.caller(), t))
  INTO types, is_refused FROM deal_private.action_type t;
  IF is_refused THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('permission denied for channel %s', wanted_channel),
      HINT = 'Only an action''s owner and its actuator role can claim it.';
  END IF;

  RETURN QUERY
  WITH claimed AS (
    UPDATE deal_private.action a
    SET status = 'delivered', attempts = a.attempts + 1, error = NULL, changed_at = present,
        wake_at = clock_timestamp() + lease
    WHERE a.id = ANY (ARRAY(
      SELECT p.id FROM deal_private.action p
      WHERE p.status = 'pending' AND p.channel = wanted_channel AND p.type_id = ANY (types)
        AND p.expires_at > stale
      ORDER BY p.due_at, p.id LIMIT max_count FOR UPDATE SKIP LOCKED))
    RETURNING a.*)
  SELECT c.id, t.name, c.args, c.due_at, c.attempts
  FROM claimed c JOIN deal_private.action_type t ON t.id = c.type_id ORDER BY c.due_at, c.id;
  IF FOUND THEN
    PERFORM deal_private.reschedule();
  END IF;
END $$;

CREATE FUNCTION deal.claim(channel text, max_count int DEFAULT 100, lease interval DEFAULT '30 s')
RETURNS TABLE (id bigint, action text, args jsonb, due_at timestamptz, attempt int)
LANGUAGE c AS 'MODULE_PATHNAME', 'deal_call_private';
COMMENT ON FUNCTION deal.claim IS 'takes the pending actions of a channel, for the length of a lease';

-- Locks the action that an actuator answers.  If the answer comes too late to
-- count, it is only recorded, and NULL is returned.
CREATE FUNCTION deal_private.answered_action(wanted_id bigint, answer jsonb, counts_in text[])
RETURNS deal_private.action LANGUAGE plpgsql AS $$
DECLARE
  answered deal_private.action;
BEGIN
  SELECT a.* INTO answered
  FROM deal_private.action a JOIN deal_private.action_type t ON t.id = a.type_id
  WHERE a.id = wanted_id AND deal_private.may_act(deal_private.caller(), t) FOR UPDATE OF a;

  IF NOT FOUND AND EXISTS (SELECT FROM deal_private.action WHERE id = wanted_id) THEN
    RAISE insufficient_privilege USING
      MESSAGE = format('permission denied for action %s', wanted_id),
      HINT = 'Only an action''s owner and its actuator role can answer it.';
  ELSIF NOT FOUND THEN
    RAISE undefined_object USING MESSAGE = format('action %s does not exist', wanted_id);
  ELSIF answered.status = 'scheduled' AND answered.attempts = 0 THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = format('action %s is not yet due', wanted_id);
  ELSIF answered.status = ANY (counts_in) THEN
    RETURN answered;
  END IF;

  INSERT INTO deal_private.audit
    (at, since, kind, version_id, owner, schema, name, run_id, action_id, cause_id, actor, data)
  SELECT present, present, 'ignored', version_id, owner, schema, name, run_id, action_id, id,
         deal_private.acting_role(), answer || jsonb_build_object('status', answered.status)
  FROM deal_private.audit, deal_private.present_time() present WHERE id = answered.audit_id;
  RETURN NULL;
END $$;

-- An ack counts even after its lease: the deed is done, and must not be redone.
CREATE FUNCTION deal_private.ack(wanted_id bigint, new_result jsonb) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  answered deal_private.action := deal_private.answered_action(
    wanted_id, jsonb_build_object('answer', 'ack', 'result', new_result),
    '{delivered,pending,scheduled}');
BEGIN
  UPDATE deal_private.action
  SET status = 'succeeded', result = new_result, error = NULL, wake_at = NULL,
      changed_at = deal_private.present_time()
  WHERE id = answered.id;
  RETURN FOUND;
END $$;

CREATE FUNCTION deal.ack(id bigint, result jsonb DEFAULT NULL)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'deal_call_private';
COMMENT ON FUNCTION deal.ack IS 'reports an action done; false if it had already ended';

-- The pause doubles from a second to about five minutes, less up to a quarter by chance.
CREATE FUNCTION deal_private.retry_pause(attempts int) RETURNS interval
RETURN interval '1 s' * 2 ^ least(attempts - 1, 8) * (1 - random() / 4);

CREATE FUNCTION deal_private.fail(wanted_id bigint, new_error text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  answered deal_private.action := deal_private.answered_action(
    wanted_id, jsonb_build_object('answer', 'fail', 'error', new_error), '{delivered}');
  tries_again boolean := (SELECT answered.attempts <= retries AND NOT is_dropped
                          FROM deal_private.action_type WHERE id = answered.type_id);
BEGIN
  PERFORM deal_private.reschedule();
  UPDATE deal_private.action
  SET status = CASE WHEN tries_again THEN 'scheduled' ELSE 'failed' END,
      wake_at = CASE WHEN tries_again THEN clock_timestamp() + deal_private.retry_pause(attempts) END,
      error = new_error, changed_at = deal_private.present_time()
  WHERE id = answered.id;
  RETURN FOUND;
END $$;

CREATE FUNCTION deal.fail(id bigint, error text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'deal_call_private';
COMMENT ON FUNCTION deal.fail IS 'reports that an attempt failed; false if its lease had ended';

CREATE VIEW deal.actions WITH (security_barrier) AS
SELECT a.id,
       deal_private.printed_name(t.schema, t.name, (SELECT current_schemas(false)::text[])) AS action,
       a.args, a.status, a.due_at,
       deal_private.printed_name(v.schema, v.name, (SELECT current_schemas(false)::text[])) AS rule,
       a.run_id, a.attempts, a.result, a.error
FROM deal_private.action a
JOIN deal_private.action_type t ON t.id = a.type_id
JOIN deal_private.rule_version v ON v.id = a.version_id
WHERE deal_private.may_act((SELECT deal_private.reader()), t)
   OR deal_private.may_see((SELECT deal_private.reader()), v.owner, v.relations);
COMMENT ON VIEW deal.actions IS 'the actions that have been issued';

CREATE VIEW deal.runs WITH (security_barrier) AS
SELECT r.id,
       deal_private.printed_name(v.schema, v.name, (SELECT current_schemas(false)::text[])) AS rule,
       r.key, CASE WHEN r.open_actions > 0 THEN 'running' ELSE 'finished' END AS status,
       r.started_at, r.ended_at
FROM deal_private.run r JOIN deal_private.rule_version v ON v.id = r.version_id
WHERE deal_private.may_see((SELECT deal_private.reader()), v.owner, v.relations);
COMMENT ON VIEW deal.runs IS 'one row for each match that started steps';
