-- A door sends only "open" and "closed", and is reported when it stays open too long.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

CREATE PROCEDURE play() LANGUAGE plpgsql AS $$
BEGIN
  -- Door 1 stays open, door 2 closes in time, and door 3 closes and opens again.
  INSERT INTO alarm SELECT t(0), generate_series(1, 3), 'open';
  CALL happen(3, 'alarm', 3, 'closed');
  CALL happen(6, 'alarm', 3, 'open');
  CALL happen(9, 'alarm', 2, 'closed');
  CALL pass(30);
END $$;

-- As a time-out.
CALL scene($$ON o: alarm(word = 'open') DO
  WAIT '10 s' WHEN c: alarm(n = o.n AND word = 'closed') THEN ELSE say(what := 'door ' || o.n); END WAIT;$$);
CALL play();
TABLE story;

-- As a delayed action that closing cancels.
CALL scene($$ON o: alarm(word = 'open') UNTIL c: alarm(n = o.n AND word = 'closed')
             DO say(what := 'door ' || o.n) AFTER '10 s';$$);
CALL play();
TABLE story;

-- As an absence.
CALL scene($$ON o: alarm(word = 'open'), NOT alarm(n = o.n AND word = 'closed') AFTER o WITHIN '10 s'
             DO say(what := 'door ' || o.n);$$);
CALL play();
TABLE story;
