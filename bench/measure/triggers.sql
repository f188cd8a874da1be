-- The same COPY with the mixed workload written as triggers.
\ir ../triggers.sql
\ir _start.sql
\i :load
\ir _stop.sql
SELECT :seconds, count(*), coalesce(sum(checksum(to_jsonb(m))), 0) FROM match m;
