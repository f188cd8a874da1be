# A row arrives when its transaction commits, and an open transaction holds up
# neither the detector nor a definition.

setup { CREATE EXTENSION deal; }
setup
{
  CREATE TABLE reading (at timestamptz, n int);
  SELECT deal.set_clock('data'), deal.create_event('reading', lateness => '1 min');
  SELECT deal.create_rule('each', 'DETECT seen(rule := text ''each'', n := r.n) ON r: reading');
}
teardown
{
  SET client_min_messages = warning;
  DROP EXTENSION deal CASCADE;
  DROP TABLE reading, seen;
}

session slow
step slow_write { BEGIN; INSERT INTO reading VALUES ('2020-01-01 00:00:01+00', 1); }
step slow_commit { COMMIT; }
step slow_rollback { ROLLBACK; }

session quick
step write { INSERT INTO reading VALUES ('2020-01-01 00:00:02+00', 2); }
step define
{
  DO $do$ BEGIN PERFORM deal.create_rule('pair', $$
    DETECT seen(rule := 'pair', n := a.n * 10 + b.n) ON a: reading, b: reading AFTER a WITHIN '5 s'$$);
  END $do$;
}
step sync { DO $$ BEGIN PERFORM deal.sync(); END $$; }
step look { SELECT rule, array_agg(n ORDER BY audit_id) FROM seen GROUP BY rule ORDER BY rule; }

# Commits out of order.
permutation define slow_write write sync look slow_commit sync look
permutation define slow_write write slow_rollback sync look

# A row that was written before a rule, and committed after it, is new to it.
permutation slow_write write define sync look slow_commit sync look
