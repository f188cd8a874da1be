\ir threshold.sql
\ir correlate.sql
\ir absence.sql
\ir average.sql
\ir rising.sql
