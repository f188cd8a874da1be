-- Prints the tables of results from the measurements on standard input.
CREATE TEMP TABLE result(measurement text, variant text, waiting int, side text, value float8);
\copy result FROM pstdin (FORMAT csv)

CREATE TEMP VIEW summary AS
SELECT measurement, variant, waiting, side, count(*), max(value),
       percentile_cont(0.5) WITHIN GROUP (ORDER BY value)::numeric AS median,
       percentile_cont(0.99) WITHIN GROUP (ORDER BY value)::numeric AS p99,
       ((max(value) - min(value)) / avg(value))::numeric AS spread
FROM result GROUP BY measurement, variant, waiting, side;

CREATE TEMP VIEW deal AS SELECT * FROM summary WHERE side = 'deal';
CREATE TEMP VIEW plain AS SELECT * FROM summary WHERE side = 'plain';

SELECT bool_or(measurement = 'latency') AS has_latency, bool_or(measurement = 'queue') AS has_queue,
       bool_or(measurement = 'lateness') AS has_timers
FROM result \gset

\pset footer off
\pset pager off
\echo
\echo :cores cores, PostgreSQL :SERVER_VERSION_NAME
\echo 'Every action was issued, claimed and acked once.'
\echo

\if :has_latency
\pset title 'From INSERT to NOTIFY'
SELECT statistic, d.count AS samples, round(of_deal * 1000, 3) AS "deal ms",
       round(of_plain * 1000, 3) AS "plain ms", round(of_deal / of_plain, 2) AS "x plain", target
FROM deal d JOIN plain p USING (measurement),
     LATERAL (VALUES ('median', d.median, p.median, '<= 3'), ('p99', d.p99, p.p99, '<= 5'))
       AS v(statistic, of_deal, of_plain, target)
WHERE measurement = 'latency' ORDER BY statistic;
\endif

\if :has_queue
\pset title 'Issue, claim and ack'
SELECT variant AS acks, d.count AS rounds, round(1 / d.median) AS "deal actions/s",
       round(1 / p.median) AS "plain actions/s",
       round(greatest(d.spread, p.spread) * 100) AS "spread %",
       round(p.median / d.median, 2) AS "x plain", '>= 2' AS target
FROM deal d JOIN plain p USING (measurement, variant)
WHERE measurement = 'queue' ORDER BY variant DESC;
\endif

\if :has_timers
\pset title 'From the due time to NOTIFY'
SELECT variant AS "held by", waiting AS "runs waiting", d.count AS samples,
       round(d.median * 1000, 2) AS "median ms", round(d.p99 * 1000, 2) AS "p99 ms",
       '<= 10' AS target,
       round(p.median * 1000, 2) AS "pg_sleep median", round(p.p99 * 1000, 2) AS "pg_sleep p99"
FROM deal d JOIN plain p USING (measurement, variant, waiting)
WHERE measurement = 'lateness' ORDER BY variant DESC, waiting;

\pset title 'Issue, claim and ack of timed actions'
SELECT variant AS "held by", waiting AS "runs waiting",
       round(d.median * 1e6, 1) AS "us/action", round(d.spread * 100) AS "spread %",
       round(d.median / first_value(d.median) OVER (PARTITION BY variant ORDER BY waiting), 2)
         AS "x fewest",
       '<= 1' AS target, round(m.max::numeric / 1024, 1) AS "detector MB"
FROM deal d JOIN deal m USING (variant, waiting)
WHERE d.measurement = 'timed' AND m.measurement = 'memory' ORDER BY variant DESC, waiting;
\endif
