-- Closes the windows that lateness keeps open, waits for the detector, stops the
-- clock, and reports on all the tables that the rules have made.
SELECT deal.advance(:'last_at') \g /dev/null
SELECT deal.sync() \g /dev/null
\ir _stop.sql

SELECT string_agg(format('SELECT to_jsonb(t) AS match FROM %I t', tablename), ' UNION ALL ')
       AS matches
FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'reading' \gset

SELECT :seconds, count(*), coalesce(sum(checksum(match)), 0) FROM (:matches) AS matches;
