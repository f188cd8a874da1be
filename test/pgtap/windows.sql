-- Every window at its edges, in an uncommitted transaction, through deal.replay.
\set ON_ERROR_STOP on
\set QUIET on
\i sql/include/setup.sql
BEGIN;
SELECT no_plan();

-- The anchor is at 10 s.  Each other row has its time as its value.
INSERT INTO reading VALUES (t(10), 0, -1), (t(15), 2, -2);
INSERT INTO reading SELECT t(x), 1, x
FROM unnest('{4.999999, 5, 9.999999, 10, 10.000001, 15, 15.000001}'::numeric[]) x;

CREATE FUNCTION found(query text, value text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM deal.create_rule('w', format('DETECT w(v := (%s)::text) ON %s', value, query), replace => true);
  RETURN (SELECT string_agg(data ->> 'v', ' ' ORDER BY since, at) FROM deal.replay(to_time => t(99)));
END $$;

CREATE TABLE edge (clause text, holds text);
INSERT INTO edge VALUES
  ($$AFTER x WITHIN '5 s'$$, '10.000001 15'), ($$BEFORE x WITHIN '5 s'$$, '5 9.999999'),
  ($$FROM x WITHIN '5 s'$$, '10 10.000001 15'), ($$UP TO x WITHIN '5 s'$$, '5 9.999999 10'),
  ($$NEAR x WITHIN '5 s'$$, '5 9.999999 10 10.000001 15'), ($$NEAR x WITHIN '0 s'$$, '10');
SELECT is(found('x: reading(sensor = 0), e: reading(sensor = 1) ' || clause, 'e.value'), holds, clause)
FROM edge;
SELECT is(found('x: reading(sensor = 0), COLLECT e: reading(sensor = 1) ' || clause,
                $$string_agg(e.value::text, ' ' ORDER BY e.at)$$), holds, 'COLLECT ' || clause)
FROM edge;
SELECT is((SELECT string_agg(r.value::text, ' ' ORDER BY r.at) FROM reading r
           WHERE r.sensor = 1 AND found(format('x: reading(sensor = 0), NOT reading(value = %s) %s',
                                               r.value, clause), '1') IS NULL), holds, 'NOT ' || clause)
FROM edge;
SELECT is(found($$x: reading(sensor = 0), e: reading(sensor = 1) ALL WITHIN '5 s'$$, 'e.value'),
          '5 9.999999 10 10.000001 15', 'ALL WITHIN');
SELECT is(found($$x: reading(sensor = 0), y: reading(sensor = 2) AFTER x WITHIN '5 s',
                  e: reading BETWEEN x AND y$$, 'e.value'), '10.000001', 'BETWEEN');
SELECT is(found($$x: reading(sensor = 0), COLLECT e: reading(sensor = 0) UP TO x WITHIN '1 s'$$,
                'count(e)'), '1', 'UP TO includes its anchor');
SELECT is(found($$x: reading(sensor = 0), COLLECT e: reading(sensor = 0) FROM x WITHIN '1 s'$$,
                'count(e)'), '0', 'FROM does not');
SELECT is(found($$x: reading(sensor = 0), e: reading(sensor = 0) ALL WITHIN '1 s'$$, '1'), NULL,
          'two atoms never bind the same row');

CREATE TABLE span (ends timestamptz, starts timestamptz, name text);
SELECT deal.create_event('span', 'ends', since_column => 'starts') \gset
INSERT INTO span VALUES (t(12), t(10), 'starts at x'), (t(15), t(11), 'after'),
  (t(16), t(11), 'ends too late'), (t(9), t(5), 'before'), (t(9), t(4), 'starts too early');
SELECT is(found($$x: reading(sensor = 0), e: span AFTER x WITHIN '5 s'$$, 'e.name || s(e.since)'),
          'after11', 'a span lies wholly after');
SELECT is(found($$x: reading(sensor = 0), e: span BEFORE x WITHIN '5 s'$$, 'e.name || s(e.at)'),
          'before9', 'or wholly before');
SELECT finish();
ROLLBACK;
