-- Rules run as their owners, and a role sees only what it could read at the source.
\set ON_ERROR_STOP on
\set QUIET on
\i sql/include/setup.sql
SELECT no_plan();

CREATE ROLE alice;
CREATE ROLE bob;
CREATE ROLE valve;
SELECT is_empty($$
  SELECT oid::regproc::text FROM pg_proc
  WHERE pronamespace = 'deal'::regnamespace AND has_function_privilege('bob', oid, 'EXECUTE')
  UNION ALL
  SELECT relname FROM pg_class
  WHERE relnamespace IN ('deal'::regnamespace, 'deal_private'::regnamespace) AND relkind IN ('r', 'v', 'S')
    AND has_table_privilege('bob', oid, 'SELECT, INSERT, UPDATE, DELETE')
  UNION ALL
  SELECT nspname FROM pg_namespace WHERE nspname LIKE 'deal%' AND has_schema_privilege('bob', oid, 'USAGE, CREATE')
$$, 'nothing is open to PUBLIC');
GRANT USAGE ON SCHEMA deal TO alice, bob, valve;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA deal TO alice, bob, valve;
GRANT SELECT ON ALL TABLES IN SCHEMA deal TO alice, bob, valve;
GRANT SELECT ON reading TO alice;
GRANT INSERT ON reading TO valve;
CREATE SCHEMA plant AUTHORIZATION alice;
CREATE SCHEMA bob AUTHORIZATION bob;
GRANT USAGE ON SCHEMA plant TO bob;
CREATE TABLE secret (n int);
CREATE TABLE seen (at timestamptz);
SELECT deal.create_event('seen') \gset

SET ROLE alice;
SET search_path = plant, public;
SET timezone = 'Asia/Tokyo';
CREATE FUNCTION context() RETURNS text
RETURN concat_ws(' ', current_user, current_schema, current_setting('TimeZone'));
SELECT deal.create_rule('who', $$
  DETECT who(output := context(), lookup := w.x, trigger := ''::text)
  ON r: reading(extract(hour FROM at) = 9), w: (SELECT context() AS x)$$),
  deal.create_rule('plain', 'DETECT plain ON r: reading'),
  deal.create_action('shut', notify => 'c', actuator => 'valve'),
  deal.create_rule('shut', 'ON r: reading DO shut()') \gset
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN new.trigger := context(); RETURN new; END$$;
CREATE TRIGGER stamp BEFORE INSERT ON who FOR EACH ROW EXECUTE FUNCTION stamp();
SELECT throws_ok($$SELECT deal.create_rule('x', 'DETECT x ON r: reading, w: (SELECT n FROM secret)')$$,
                 '42501', NULL, 'a lookup needs SELECT');
SELECT throws_ok($$SELECT deal.create_rule('x', 'DETECT seen ON r: reading')$$, '42501', NULL, 'DETECT needs INSERT');
RESET search_path;
SET timezone = 'UTC';
SET ROLE valve;
INSERT INTO reading VALUES (t(0), 1); :sync
RESET ROLE;
SELECT results_eq('SELECT unnest(ARRAY[output, lookup, trigger]) FROM plant.who',
                  array_fill('alice plant Asia/Tokyo'::text, '{3}'),
                  'filter, output, lookup and trigger run with the definer''s role, path and zone');
SELECT tableowner AS owner FROM pg_tables WHERE tablename = 'who' \gset
SELECT is(:'owner'::text, 'alice', 'who owns the derived table');
SELECT audit_id AS entry FROM plant.plain \gset

SET ROLE bob;
SELECT throws_ok(command, '42501', NULL, command) FROM unnest(ARRAY[
  $$SELECT deal.create_event('secret')$$, $$SELECT deal.drop_event('reading', true)$$,
  $$SELECT deal.create_rule('x', 'DETECT x ON r: reading')$$,
  $$SELECT deal.create_action('plant.x', notify => 'c')$$,
  $$SELECT deal.drop_rule('plant.who')$$, $$SELECT deal.disable_rule('plant.who')$$,
  $$SELECT deal.drop_action('plant.shut', true)$$, $$SELECT deal.replay(rules => '{plant.who}')$$,
  $$SELECT deal.claim('c')$$, $$SELECT deal.ack(1)$$, $$SELECT deal.fail(1, '')$$]) command;
SELECT is_empty(query, 'hidden: ' || query) FROM unnest(ARRAY[
  'TABLE deal.audit', 'TABLE deal.rules', 'TABLE deal.actions', 'TABLE deal.runs',
  'SELECT deal.replay()', format('SELECT deal.why(%s)', :entry)]) query;
RESET ROLE;
GRANT SELECT ON reading TO bob;
SET ROLE bob;
SELECT is_empty(format('SELECT deal.why(%s)', :entry), 'reading the source is not enough');
RESET ROLE;
GRANT SELECT ON plant.plain, plant.who TO bob;
SET ROLE bob;
SELECT is(count(*), 2::bigint, 'a reader of source and target sees the causes') FROM deal.why(:entry);
SELECT is_empty($$SELECT FROM deal.audit WHERE rule = 'plant.who'$$,
                'unless the rule calls a function that may read anything');
SELECT throws_ok($$SELECT deal.create_rule('x', 'ON r: reading DO plant.shut()')$$, '42501',
                 'permission denied for action shut');
SELECT throws_ok($$SELECT deal.create_rule('x', 'DETECT plant.x ON r: reading')$$, '42501',
                 'permission denied for schema plant');
SET ROLE valve;
SELECT is(deal.ack(id), true, 'the actuator can claim and answer') FROM deal.claim('c');
SET ROLE alice;
SELECT results_eq($$SELECT actor FROM deal.audit WHERE kind = 'succeeded'$$, ARRAY['valve'], 'in its own name');
RESET ROLE;
SELECT throws_ok('DROP ROLE alice', '2BP01', NULL, 'an owner cannot be dropped');

INSERT INTO secret VALUES (1), (2);
GRANT SELECT ON secret TO bob;
ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON secret USING (n = 1);
SET ROLE bob;
SELECT deal.create_rule('peek', 'DETECT peek(n := w.n) ON r: reading, w: (SELECT n FROM secret)'),
       deal.create_rule('reset', $$DETECT reset ON r: reading WHERE set_config('role', 'none', false) > ''$$) \gset
RESET ROLE;

REVOKE SELECT ON reading FROM alice;
INSERT INTO reading VALUES (t(1), 2); :sync
SELECT is(count(*), 1::bigint, 'a revoked SELECT stops the rule') FROM plant.who;
SELECT matches(last_error, 'permission denied', 'which says so') FROM deal.rules WHERE name = 'plant.who';
SELECT results_eq('SELECT n FROM bob.peek', ARRAY[1], 'a lookup obeys row security');
SELECT matches(last_error, 'cannot set parameter "role"', 'a rule cannot leave its role')
FROM deal.rules WHERE name = 'bob.reset';
GRANT SELECT ON reading TO alice;
SELECT deal.enable_rule('plant.who') \gset
INSERT INTO reading VALUES (t(2), 3); :sync
SELECT is(count(*), 2::bigint, 'it can be started again') FROM plant.who;
ALTER TABLE reading ENABLE ROW LEVEL SECURITY;
INSERT INTO reading VALUES (t(3), 4); :sync
SELECT is(count(*), 2::bigint, 'row security stops it too') FROM plant.who;
SELECT matches(last_error, 'row security', 'which it says') FROM deal.rules WHERE name = 'plant.who';
SET ROLE bob;
SELECT is_empty($$SELECT FROM deal.audit WHERE rule LIKE 'plant.%'$$,
                'and hides the audit log from other readers');
RESET ROLE;

SELECT finish();
