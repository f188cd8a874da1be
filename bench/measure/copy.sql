-- Bare COPY into a table with no index or trigger: the unit of the other rates.
\ir _start.sql
\i :load
\ir _stop.sql
SELECT :seconds, count(*), 0 FROM reading;
