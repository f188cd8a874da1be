-- The same COPY with the rules live, until the detector has caught up.
\ir _start.sql
\i :load
\ir _finish_live.sql
