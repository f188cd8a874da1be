-- deal.replay: its bounds, its choice of rules, and that it changes nothing.
\set ON_ERROR_STOP on
\set QUIET on
\i sql/include/setup.sql
SELECT no_plan();

INSERT INTO reading VALUES (t(30), 1, 3), (t(0), 1, 1), (t(3), 1, 2);
SELECT deal.create_action('call', 'n int', notify => 'c'),
  deal.create_rule('silent', $$DETECT silent(n := r.value) ON r: reading, NOT reading AFTER r WITHIN '10 s'$$),
  deal.create_rule('react', $$ON q: silent DO call(n := q.n) AFTER '5 s'$$),
  deal.create_rule('sum', $$DETECT total(n := sum(w.value)) ON r: reading, COLLECT w: reading UP TO r WITHIN '5 s'$$) \gset
:sync
SELECT count(*) AS entries FROM deal.audit \gset
CREATE FUNCTION replayed(since timestamptz, until timestamptz, VARIADIC rules text[]) RETURNS text
RETURN (SELECT string_agg(format('%s %s@%s', name, data ->> 'n', s(at)), ', ' ORDER BY at, name)
        FROM deal.replay(since, until, rules) WHERE kind IN ('detected', 'issued'));

SELECT is(replayed('-infinity', NULL, 'silent'), 'silent 2@13', 'the clock stops at the newest row');
SELECT is(replayed('-infinity', t(40), 'silent'), 'silent 2@13, silent 3@40', 'to_time is inclusive');
SELECT is(replayed('-infinity', t(39.999999), 'silent'), 'silent 2@13', 'and nothing later closes');
SELECT is(replayed('-infinity', 'infinity', 'silent'), 'silent 2@13, silent 3@40', 'infinity closes all');
SELECT is(replayed(t(3), NULL, 'sum'), 'total 3@3, total 3@30', 'windows reach back before from_time');
SELECT is(replayed(t(13), t(20), 'silent'), 'silent 2@13', 'and so do pending absences');
SELECT is(replayed(t(20), t(10), 'sum'), NULL, 'an empty range');
SELECT is(replayed('-infinity', NULL, 'react'), 'call 2@18', 'a chained event is derived, but not shown');
SELECT is(replayed('-infinity', NULL, VARIADIC NULL),
          'total 1@0, total 3@3, silent 2@13, call 2@18, total 3@30', 'all rules by default');
SELECT is(replayed('-infinity', NULL, VARIADIC '{}'), NULL, 'no rules');
SELECT throws_ok($$SELECT deal.replay(rules => '{nope}')$$, '42704', 'rule "nope" does not exist');
SELECT results_eq($$SELECT s(since), kind, rule, data FROM deal.replay(rules => '{silent}')$$,
                  $$VALUES (3.0, 'detected', 'silent', '{"n": 2}'::jsonb)$$, 'the other columns');

SELECT deal.create_rule('once', $$ON r: reading ONCE PER (r.sensor) DO call(n := r.value) AFTER '5 s'$$),
       deal.disable_rule('once') \gset
SELECT is(replayed('-infinity', t(99), 'once'), 'call 1@5, call 3@35',
          'a disabled rule runs if named, and its actions succeed when due');
:sync
SELECT is(count(*), :entries + 2::bigint, 'only the two commands were audited') FROM deal.audit;
SELECT is_empty('SELECT at FROM silent UNION ALL SELECT at FROM total UNION ALL SELECT due_at FROM deal.actions',
                'nothing was written');

SELECT finish();
