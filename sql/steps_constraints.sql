-- When actions fall due: delays, fixed times, and a graph of start constraints.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

-- Issuing does not block, and an action whose time is past goes out at once.
CALL scene($$ON a: alarm DO
  say(what := 'later') AFTER '3 s';
  say(what := 'now');
  say(what := 'fixed') AT a.at + interval '2 s';
  say(what := 'overdue') AT a.at - interval '2 s';$$);
CALL happen(0, 'alarm');
TABLE story;
CALL pass(5);
TABLE runs;

-- A diamond.  Its foot waits for the slower side, and has no due time until then.
CALL scene($$ON a: alarm DO
  top: ask(what := 'top');
  l: ask(what := 'left') AFTER top;
  r: ask(what := 'right') AFTER top + '2 s';
  foot: say(what := 'foot') AFTER l, r + '1 s';
  say(what := 'tail') AFTER foot, top;$$);
CALL happen(0, 'alarm');
CALL answer(3, 'top');
CALL answer(6, 'right');
TABLE story;
CALL answer(9, 'left');
CALL pass(12);
TABLE story;
TABLE runs;

-- A failure skips all that lies behind it, without waiting for the rest, and nothing else.
CALL happen(20, 'alarm');
CALL answer(21, 'top');
CALL answer(22, 'left', error => 'stuck');
SELECT * FROM story OFFSET 5;
CALL answer(25, 'right');
TABLE runs;
SELECT s(at), kind FROM deal.audit WHERE kind = 'skipped' ORDER BY id;

-- A constraint on an action that has already ended counts from that end, even if it is past.
CALL scene($$ON a: alarm DO
  good: say(what := 'good');
  bad: jam(what := 'bad');
  WAIT '3 s';
  say(what := 'still ahead') AFTER good + '5 s';
  say(what := 'already past') AFTER good + '1 s';
  say(what := 'never') AFTER good, bad;$$);
CALL happen(0, 'alarm');
CALL pass(6);
TABLE story;

-- Cancelling and expiry skip too.
SELECT deal.create_action('brief', notify => 'nobody', expires => '2 s') \gset
CALL scene($$ON a: alarm DO
  b: brief();
  c: ask(what := 'doomed');
  say(what := 'after the expired') AFTER b;
  say(what := 'after the cancelled') AFTER c;$$);
CALL happen(0, 'alarm');
SELECT deal.cancel(id, 'not needed') FROM deal.actions WHERE args ->> 'what' = 'doomed' \gset
CALL pass(4);
TABLE story;
TABLE runs;
