-- Defining actions.

CREATE FUNCTION deal_private.parse_parameters(list text, role regrole, search_path text)
RETURNS TABLE (name text, type regtype, typmod int)
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'deal_parse_parameters';

CREATE FUNCTION deal_private.parameter_list(action deal_private.action_type) RETURNS text STABLE
RETURN (SELECT coalesce(string_agg(quote_ident(n) || ' ' || format_type(t, m), ', '), '')
        FROM unnest((action).parameter_names, (action).parameter_types, (action).parameter_typmods)
          AS p(n, t, m));

CREATE FUNCTION deal_private.audit_action_type(kind text, action deal_private.action_type)
RETURNS void
RETURN deal_private.audit_command(
  kind, (action).schema, (action).name, owner => (action).owner,
  data => jsonb_strip_nulls(jsonb_build_object(
    'type', 'action', 'parameters', deal_private.parameter_list(action), 'notify', (action).channel,
    'retries', (action).retries, 'expires', (action).expires, 'actuator', (action).actuator)));

CREATE FUNCTION deal_private.rules_calling(type_id int) RETURNS SETOF deal_private.rule STABLE
BEGIN ATOMIC
  SELECT * FROM deal_private.rule WHERE type_id = ANY (actions) ORDER BY id;
END;

CREATE FUNCTION deal_private.check_action_type(action deal_private.action_type)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM deal_private.require(action.channel IS NOT NULL, 'an action needs a target',
                               'Name a channel with notify => ''...''.');
  PERFORM deal_private.require(octet_length(action.channel) BETWEEN 1 AND 63,
                               'the name of a channel must have 1 to 63 bytes');
  PERFORM deal_private.require(action.retries BETWEEN 0 AND 1000000,
                               'retries must be between zero and a million');
  PERFORM deal_private.require(
    action.expires IS NULL OR (action.expires > '0' AND action.expires <= '1000 years'),
    'expires must be positive, and at most a thousand years', 'NULL means never.');
END $$;

-- Rules are compiled against an action's definition, so its callers start again.
CREATE FUNCTION deal_private.store_action_type(action deal_private.action_type)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  rule deal_private.rule;
BEGIN
  IF action.id IS NULL THEN
    action.id := nextval('deal_private.action_type_id_seq');
    PERFORM deal_private.create_marker('action', action.schema, action.name);
  END IF;
  DELETE FROM deal_private.action_type WHERE id = action.id;
  INSERT INTO deal_private.action_type SELECT action.*;

  FOR rule IN SELECT * FROM deal_private.rules_calling(action.id) LOOP
    PERFORM deal_private.require_working(rule);
    PERFORM deal_private.log_rule(rule.id, rule.version_id) WHERE rule.is_enabled;
  END LOOP;
  PERFORM deal_private.audit_action_type('defined', action);
END $$;

CREATE FUNCTION deal_private.create_action(
  qualified text, parameters text, notify text, retries int, expires interval, actuator regrole,
  replace boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  place record := deal_private.creation_name(qualified);
  path text := (SELECT coalesce(string_agg(quote_ident(s), ', '), '')
                FROM unnest(deal_private.caller_schemas()) s);
  old deal_private.action_type;
  new deal_private.action_type;
BEGIN
  PERFORM deal_private.lock_definitions();
  SELECT * INTO old FROM deal_private.action_type
  WHERE schema = place.schema AND name = place.name AND NOT is_dropped;

  SELECT old.id, place.schema, place.name, coalesce(old.owner, deal_private.caller()),
         coalesce(array_agg(p.name), '{}'), coalesce(array_agg(p.type), '{}'),
         coalesce(array_agg(p.typmod), '{}'), notify, retries, expires, actuator, false
  INTO new FROM deal_private.parse_parameters(parameters, deal_private.caller(), path) p;
  PERFORM deal_private.check_action_type(new);
  PERFORM deal_private.require_owner(new.owner, 'action', new.name);

  IF new IS NOT DISTINCT FROM old THEN
    RETURN;
  ELSIF old.id IS NOT NULL AND replace IS NOT TRUE THEN
    PERFORM deal_private.refuse_duplicate('action', old.name);
  END IF;
  PERFORM deal_private.store_action_type(new);
END $$;

CREATE FUNCTION deal.create_action(
  name text, parameters text DEFAULT '', notify text DEFAULT NULL, retries int DEFAULT 5,
  expires interval DEFAULT '15 min', actuator regrole DEFAULT NULL, replace boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'deal_call_private';
COMMENT ON FUNCTION deal.create_action IS 'defines an action that rules can call';

CREATE FUNCTION deal_private.forget_action_type(doomed deal_private.action_type, cascade boolean)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM deal_private.drop_dependents(ARRAY(SELECT deal_private.rules_calling(doomed.id)),
                                       cascade, format('drop action %I', doomed.name));
  UPDATE deal_private.action_type SET is_dropped = true WHERE id = doomed.id;
  UPDATE deal_private.action
  SET status = 'cancelled', changed_at = deal_private.present_time(), wake_at = NULL,
      error = 'the action was dropped'
  WHERE type_id = doomed.id AND status IN ('scheduled', 'pending');
  PERFORM deal_private.audit_action_type('dropped', doomed);
  PERFORM deal_private.drop_marker('action', doomed.schema, doomed.name);
END $$;

CREATE FUNCTION deal_private.drop_action(qualified text, cascade boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  action deal_private.action_type;
BEGIN
  PERFORM deal_private.require(qualified IS NOT NULL, 'the name must not be null');
  PERFORM deal_private.lock_definitions();
  SELECT t.* INTO action
  FROM deal_private.lookup_names(qualified) n JOIN deal_private.action_type t USING (schema, name)
  WHERE NOT t.is_dropped ORDER BY n.place LIMIT 1;
  IF NOT FOUND THEN
    RAISE undefined_object USING MESSAGE = format('action "%s" does not exist', qualified);
  END IF;
  PERFORM deal_private.require_owner(action.owner, 'action', action.name);
  PERFORM deal_private.forget_action_type(action, cascade);
END $$;

CREATE FUNCTION deal.drop_action(name text, cascade boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'deal_call_private';
COMMENT ON FUNCTION deal.drop_action IS 'removes an action, and cancels what is not yet delivered';

CREATE VIEW deal.action_types AS
SELECT deal_private.printed_name(t.schema, t.name, (SELECT current_schemas(false)::text[])) AS name,
       t.owner, deal_private.parameter_list(t) AS parameters, t.channel AS notify, t.retries,
       t.expires, t.actuator
FROM deal_private.action_type t WHERE NOT t.is_dropped;
COMMENT ON VIEW deal.action_types IS 'the actions that rules can call';
