-- Leaves :waiting runs waiting for a day, in a WAIT or on a delayed action as :held
-- says.  The actions to be measured are timed too.
CREATE TABLE sleeper(LIKE reading INCLUDING DEFAULTS);
CREATE TABLE appointment(at timestamptz NOT NULL DEFAULT clock_timestamp(), due timestamptz);
SELECT deal.create_event('sleeper', time_column => 'at');
SELECT deal.create_event('appointment', time_column => 'at');

SELECT deal.create_rule('sleep', 'ON s: sleeper DO ' || CASE :'held'
  WHEN 'wait' THEN $$ WAIT '1 day'; command(n := s.n); $$
  WHEN 'delay' THEN $$ command(n := s.n) AT s.at + interval '1 day'; $$ END);
SELECT deal.create_rule('keep', 'ON a: appointment DO command(n := 0) AT a.due;');
SELECT deal.create_rule('react', $$ ON r: reading DO command(n := r.n) AFTER '10 ms'; $$,
                        replace => true);

CALL write_rows('sleeper', :waiting);
SELECT deal.sync();
VACUUM ANALYZE;
