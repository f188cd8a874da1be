-- Offering a choice.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

\set SHOW_CONTEXT never
\set state '\\echo :SQLSTATE'
CREATE TABLE route (area int, name text, metres int);
INSERT INTO route VALUES (1, 'north', 300), (1, 'south', 100), (2, 'east', 50);
CREATE VIEW offer AS SELECT rank, option, cost, rule, s(expires_at) FROM deal.proposals ORDER BY id, rank;

-- The options are ranked by cost, and the chosen one's branch runs with its own row.
CALL scene($$ON a: alarm DO
  PROPOSE '10 s'
    OPTION r: (SELECT * FROM route WHERE area = a.n) 'go ' || r.name COST r.metres THEN
      say(what := r.name || ' ' || r.metres);
    OPTION 'stay' COST 200.5 THEN say(what := 'staying');
    ELSE say(what := 'no choice');
  END PROPOSE;
  say(what := 'end');$$);
CALL happen(0, 'alarm', 1);
CALL pass(3);
TABLE offer;
TABLE story;
SELECT DISTINCT id FROM deal.proposals \gset
SELECT deal.choose(:id, 'go west'); :state
SELECT deal.choose(:id, NULL); :state
SELECT deal.approve(:id); :state
SELECT deal.choose(:id, 'go north', 'south is blocked') \gset
SELECT deal.choose(:id, 'stay'); :state
CALL settle();
TABLE offer;
SELECT s(at), kind, data, actor FROM deal.audit WHERE action_id = :id ORDER BY id;

-- The plain option.
CALL happen(20, 'alarm', 2);
SELECT deal.choose(id, option) FROM deal.proposals WHERE option = 'stay' \gset
-- A rejection takes ELSE at once.
CALL happen(30, 'alarm', 2);
CALL pass(32);
SELECT deal.reject(id, 'neither') FROM deal.proposals WHERE rank = 1 \gset
-- So does the end of the interval, after which it is too late.
CALL happen(40, 'alarm', 2);
SELECT DISTINCT id FROM deal.proposals \gset
CALL pass(50);
SELECT deal.choose(:id, 'stay'); :state
TABLE story;
TABLE runs;

-- With nothing to offer there is no wait.  UNTIL withdraws an offer.
CALL scene($$ON a: alarm UNTIL c: all_clear DO
  PROPOSE '10 s' OPTION r: (SELECT * FROM route WHERE area = a.n) r.name COST r.metres THEN
  ELSE say(what := 'no route');
  END PROPOSE;$$);
CALL happen(0, 'alarm', 3);
CALL happen(5, 'alarm', 2);
TABLE offer;
CALL happen(6, 'all_clear');
TABLE offer;
CALL pass(16);
TABLE story;
TABLE runs;
