-- The jobs issued, claimed and acked by the history, and those left over.
SELECT count(*) FILTER (WHERE step = 'issued'),
       count(*) FILTER (WHERE step = 'delivered'),
       count(*) FILTER (WHERE step = 'succeeded'),
       (SELECT count(*) FROM plain.job WHERE status <> 'succeeded')
FROM plain.history;
