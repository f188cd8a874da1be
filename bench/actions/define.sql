-- What every measurement starts from: a rule that issues one action for each reading.
CREATE EXTENSION deal;

CREATE TABLE reading(at timestamptz NOT NULL DEFAULT clock_timestamp(), n int);
CREATE TABLE bare_reading(LIKE reading INCLUDING DEFAULTS);

CREATE PROCEDURE write_rows(target regclass, total int) LANGUAGE plpgsql AS $$
BEGIN
  FOR low IN 1..total BY 1000 LOOP
    EXECUTE format('INSERT INTO %s (n) SELECT generate_series($1, $2)', target)
    USING low, least(low + 999, total);
    COMMIT;
  END LOOP;
END $$;

SELECT deal.create_event('reading', time_column => 'at');
SELECT deal.create_action('command', 'n int', notify => 'commands');
SELECT deal.create_rule('react', 'ON r: reading DO command(n := r.n);');
SELECT deal.sync();
