-- Replay.

-- The rules that were asked for, or all the caller's, and those that feed them.
CREATE FUNCTION deal_private.replayed_versions(names text[])
RETURNS TABLE (version_id int, is_shown boolean) LANGUAGE plpgsql STABLE AS $$
DECLARE
  chosen int[] := ARRAY(SELECT (deal_private.owned_rule(name)).id FROM unnest(names) name);
BEGIN
  IF names IS NULL THEN
    chosen := ARRAY(SELECT id FROM deal_private.rule r WHERE is_enabled AND kind = 'rule'
                    AND pg_has_role(deal_private.caller(), deal_private.rule_owner(r), 'USAGE'));
  END IF;

  -- Another owner's rule is not run; what it detected is read from its table.
  -- Named steps are, since the caller's rules may call them.
  RETURN QUERY
  WITH RECURSIVE others AS MATERIALIZED (SELECT * FROM deal_private.rule WHERE id <> ALL (chosen)),
  needed AS (
    SELECT * FROM deal_private.rule WHERE id = ANY (chosen)
    UNION
    SELECT r.* FROM needed, others r
    WHERE CASE WHEN r.kind = 'action'
               THEN EXISTS (SELECT FROM deal_private.action_type
                            WHERE steps_rule_id = r.id AND id = ANY (needed.actions))
               ELSE (r.outputs && needed.sources
                     OR r.actions && ARRAY(SELECT -s / 4 FROM unnest(needed.sources) s WHERE s < 0))
                    AND r.is_enabled
                    AND pg_has_role(deal_private.caller(), deal_private.rule_owner(r), 'USAGE') END)
  SELECT n.version_id, n.id = ANY (chosen) FROM needed n ORDER BY n.id;
END $$;

CREATE FUNCTION deal_private.replay(from_time timestamptz, to_time timestamptz, rules text[])
RETURNS TABLE (at timestamptz, since timestamptz, kind text, rule_schema text, rule text,
               schema text, name text, data jsonb)
  LANGUAGE c AS 'MODULE_PATHNAME', 'deal_replay';

CREATE FUNCTION deal.replay(from_time timestamptz DEFAULT '-infinity',
                            to_time timestamptz DEFAULT NULL, rules text[] DEFAULT NULL)
RETURNS TABLE (at timestamptz, since timestamptz, kind text, rule text, name text, data jsonb)
BEGIN ATOMIC
  SELECT r.at, r.since, r.kind, deal_private.printed_name(r.rule_schema, r.rule, s.schemas),
         deal_private.printed_name(r.schema, r.name, s.schemas), r.data
  FROM (SELECT current_schemas(false)::text[] OFFSET 0) AS s(schemas),
       deal_private.replay(from_time, to_time, rules) r;
END;
COMMENT ON FUNCTION deal.replay IS 'runs rules over stored rows; changes nothing and sends nothing';
