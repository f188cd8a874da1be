-- Lookups, ONCE PER and chains, with the audit trail that they leave.
\set ECHO none
\i sql/include/setup.sql
\set ECHO all
-- A lookup yields a match for each row, and can feed a NOT.
CREATE TABLE neighbour AS SELECT * FROM (VALUES (1, 2), (1, 3)) v(sensor, other);
SELECT deal.create_rule('alone', $$
  DETECT alone(sensor := r.sensor, other := n.other)
  ON r: reading(value > 0), n: (SELECT other FROM neighbour WHERE sensor = r.sensor),
     NOT reading(sensor = n.other) AFTER r WITHIN '5 s'$$) \gset
SELECT deal.create_action('visit', 'sensor int', notify => 'crew') \gset
SELECT deal.create_rule('visit', 'ON a: alone DO visit(sensor := a.other)') \gset
INSERT INTO reading VALUES (t(0), 1, 1), (t(0), 9, 1), (t(5), 2, 0);
-- Nothing is concluded until the clock has passed the window and the lateness.
INSERT INTO reading VALUES (t(6), 9, 0); :sync
SELECT count(*) FROM alone;
INSERT INTO reading VALUES (t(6.000001), 9, 0); :sync
SELECT s(since), s(at), sensor, other FROM alone;
SELECT name, state, delay, matches FROM deal.rules ORDER BY name;

SELECT s(at), kind, rule, name, data, actor FROM deal.audit WHERE kind <> 'defined' AND rule IS NOT NULL ORDER BY id;
SELECT a.kind, a.name FROM alone JOIN deal.audit a ON a.id = alone.audit_id;
-- The causes are copies, and name the version of the rule that acted.
DELETE FROM reading;
SELECT deal.create_rule('visit', 'ON a: alone(false) DO visit(sensor := 0)', replace => true) \gset
SELECT depth, w.kind, w.rule, w.name, label, w.data, left(btrim(definition, E'\n '), 40)
FROM deal.audit a, deal.why(a.id) w WHERE a.kind = 'issued';
SELECT count(*) FROM deal.why(-1);
\set VERBOSITY sqlstate
DELETE FROM deal.audit;

-- A cooldown is per key, NULL being one, and ends exactly after its length.
SELECT deal.create_rule('calm', $$
  DETECT calm(sensor := r.sensor) ON r: reading(value = -1) ONCE PER (r.sensor) COOLDOWN '10 s'$$) \gset
INSERT INTO reading VALUES (t(20), 1, -1), (t(21), 2, -1), (t(22), NULL, -1), (t(23), NULL, -1),
                           (t(29.999999), 1, -1), (t(30), 1, -1); :sync
SELECT s(at), sensor FROM calm ORDER BY at;
SELECT matches, suppressed FROM deal.rules WHERE name = 'calm';
SELECT s(at), data FROM deal.audit WHERE kind = 'suppressed' ORDER BY id;

-- Without one, a key is held for as long as its run lives.
SELECT deal.create_action('shut', 'n int', notify => 'valves') \gset
SELECT deal.create_rule('shut', 'ON r: reading(value = -2) ONCE PER (r.sensor) DO shut(n := s(r.at))') \gset
INSERT INTO reading VALUES (t(40), 1, -2), (t(41), 1, -2); :sync
SELECT args, deal.ack(id) FROM deal.claim('valves');
INSERT INTO reading VALUES (t(42), 1, -2); :sync
SELECT key, status, s(started_at), s(ended_at) FROM deal.runs WHERE rule = 'shut' ORDER BY id;
