-- IF, ELSIF and lookups.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

-- The first true condition wins, NULL is not true, and the steps go on behind END IF.
CALL scene($$ON a: alarm DO
  IF a.n > 10 THEN say(what := 'big');
  ELSIF CASE WHEN a.n > 5 THEN true ELSE false END THEN say(what := 'middling');
  ELSIF a.n > 0 THEN
  ELSE say(what := 'other');
  END IF;
  IF a.n IS NULL THEN say(what := 'unknown'); END IF;
  say(what := 'end');$$);
CALL happen(0, 'alarm', 11);
CALL happen(1, 'alarm', 6);
CALL happen(2, 'alarm', 1);
CALL happen(3, 'alarm', NULL);
TABLE story;

-- A lookup's branches run side by side, and the run goes on when the last is done.
CREATE TABLE warden (area int, name text, is_deputy boolean);
INSERT INTO warden VALUES (1, 'warden 1', false), (1, 'warden 2', false), (1, 'warden 3', true),
                          (2, 'warden 4', true);
CALL scene($$ON a: alarm DO
  IF w: (SELECT name FROM warden WHERE area = a.n AND NOT is_deputy) THEN
    q: ask(what := w.name);
    WAIT q;
    say(what := w.name || ' answered');
  ELSIF w: (SELECT name FROM warden WHERE area = a.n) THEN say(what := 'deputy ' || w.name);
  ELSE say(what := 'nobody');
  END IF;
  say(what := 'end of ' || a.n);$$);
CALL happen(0, 'alarm', 1);
CALL answer(2, 'warden 2');
CALL answer(4, 'warden 1');
CALL happen(10, 'alarm', 2);
CALL happen(20, 'alarm', 3);
TABLE story;
TABLE runs;

-- Nested lookups multiply, and each branch has its own labels.
CALL scene($$ON a: alarm DO
  IF x: (SELECT generate_series(1, 2) AS n) THEN
    IF y: (SELECT generate_series(x.n, 2) AS n) THEN
      b: say(what := x.n || '/' || y.n) AT a.at + (x.n + y.n) * interval '1 s';
      say(what := 'after ' || x.n || '/' || y.n) AFTER b + '10 s';
    END IF;
  END IF;$$);
CALL happen(0, 'alarm');
CALL pass(15);
TABLE story;

-- A lookup reads the table when its step is reached, and keeps what it read.
CALL scene($$ON a: alarm DO
  WAIT '2 s';
  IF w: (SELECT name FROM warden WHERE area = 2) THEN WAIT '2 s'; say(what := w.name); END IF;$$);
CALL happen(0, 'alarm');
UPDATE warden SET name = 'warden 5' WHERE area = 2;
CALL pass(3);
DELETE FROM warden;
CALL pass(4);
TABLE story;
