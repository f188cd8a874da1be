-- The actions issued, claimed and acked by the audit log, and the runs still waiting.
SELECT deal.sync() \g /dev/null
SELECT count(*) FILTER (WHERE kind = 'issued' AND at < now()),
       count(*) FILTER (WHERE kind = 'delivered'),
       count(*) FILTER (WHERE kind = 'succeeded'),
       (SELECT count(*) FROM deal.runs WHERE status = 'running')
FROM deal.audit;
