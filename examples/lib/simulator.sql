-- Stands in for the passing of time and for the devices, so that a story of many minutes
-- plays in a moment.
SELECT deal.set_clock('data');

CREATE FUNCTION today(moment time) RETURNS timestamptz RETURN date '2030-01-01' + moment;

-- Every device obeys at once.  An answer can make further actions due.
CREATE PROCEDURE play_devices() LANGUAGE plpgsql AS $$
BEGIN
  LOOP
    COMMIT;
    PERFORM deal.sync();
    PERFORM deal.ack(command.id)
    FROM (SELECT DISTINCT notify FROM deal.action_types WHERE notify IS NOT NULL) channel,
         deal.claim(channel.notify) command;
    EXIT WHEN NOT FOUND;
  END LOOP;
END $$;

-- Second by second while a run is under way, so that the devices answer on time.
CREATE PROCEDURE wait_until(moment time) LANGUAGE plpgsql AS $$
BEGIN
  LOOP
    CALL play_devices();
    EXIT WHEN (SELECT clock_time >= today(moment) FROM deal.status);
    PERFORM deal.advance(CASE WHEN EXISTS (SELECT FROM deal.runs WHERE status = 'running')
                              THEN clock_time + '1 s' ELSE today(moment) END)
    FROM deal.status;
  END LOOP;
END $$;

CREATE TABLE happening (at timestamptz, name text, data jsonb);

-- Inserts an event when its time has come.
CREATE PROCEDURE happen(moment time, event_table regclass, data jsonb) LANGUAGE plpgsql AS $$
BEGIN
  CALL wait_until(moment - interval '1 s');
  EXECUTE format('INSERT INTO %s SELECT * FROM jsonb_populate_record(NULL::%1$s, $1)', event_table)
  USING data || jsonb_build_object('at', today(moment));
  INSERT INTO happening VALUES (today(moment), event_table, data);
  CALL play_devices();
END $$;

-- The events, and the actions that went out, failed or were cancelled.
CREATE FUNCTION timeline(first time, last time)
RETURNS TABLE ("time" time, what text, name text, data jsonb)
BEGIN ATOMIC
  SELECT at::time, kind, name, data
  FROM (SELECT at, 0 AS id, 'event' AS kind, name, data FROM happening
        UNION ALL
        SELECT e.at, e.id, e.kind, a.action, e.data - 'attempt'
        FROM deal.audit e JOIN deal.actions a ON a.id = e.action_id
        WHERE e.kind IN ('failed', 'cancelled') OR (e.kind = 'issued' AND a.attempts > 0)) entry
  WHERE at BETWEEN today(first) AND today(last)
  ORDER BY at, id;
END;
