-- Named steps: nesting, success, failure and cancellation.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

SELECT deal.create_action('undo', 'what text', function => 'public.echo') \gset
SELECT deal.create_action('make', 'what text', function => 'public.echo', compensate => 'undo') \gset
SELECT deal.create_action('confirm', 'n int', steps => $$
  make(what := 'inner ' || n);
  WAIT '5 s' WHEN r: reply(n = confirm.n) THEN ELSE FAIL 'no reply to ' || n; END WAIT;$$) \gset
SELECT deal.create_action('handle', 'n int', steps => $$
  make(what := 'outer ' || n);
  c: confirm(n := n) AFTER '1 s';
  say(what := 'confirmed') AFTER c + '1 s';$$) \gset
CREATE VIEW undone AS
SELECT args ->> 'what' FROM deal.actions WHERE action = 'undo' AND due_at >= t(0) ORDER BY id;
\set rule 'ON a: alarm UNTIL c: all_clear DO h: handle(n := a.n); WAIT h; say(what := h.status);'

-- They succeed when their run ends, from the inside out.
CALL scene(:'rule');
CALL happen(0, 'alarm', 1);
CALL happen(2, 'reply', 2);
TABLE story;
CALL happen(3, 'reply', 1);
CALL pass(7);
TABLE story;
SELECT a.action, s(r.started_at), s(r.ended_at), r.status
FROM deal.runs r LEFT JOIN deal.actions a ON a.id = r.action_id ORDER BY r.id;

-- A FAIL passes outwards as far as the first WAIT that looks at it.
CALL scene(:'rule');
CALL happen(0, 'alarm', 2);
CALL pass(8);
TABLE story;
TABLE runs;

-- UNTIL reaches the innermost run, and the newest is undone first, whichever run did it.
CALL scene($$ON a: alarm UNTIL c: all_clear DO
  handle(n := a.n); make(what := 'outermost') AFTER '2 s';$$);
CALL happen(0, 'alarm', 3);
CALL happen(3, 'all_clear');
CALL pass(8);
TABLE story;
TABLE runs;
TABLE undone;

-- So does deal.cancel, which leaves the caller running.
CALL scene(:'rule');
CALL happen(0, 'alarm', 4);
CALL pass(3);
SELECT deal.cancel(max(id), 'called off') FROM deal.actions WHERE action = 'handle' \gset
CALL pass(8);
TABLE story;
TABLE runs;
TABLE undone;

-- A failure that a WAIT has looked at is dealt with.  An error in a step is a failure.
SELECT deal.create_action('careful', steps => $$j: jam(what := 'seen'); WAIT j;$$),
       deal.create_action('careless', steps => $$jam(what := 'unseen');$$),
       deal.create_action('divide', 'n int', steps => $$say(what := (1 / n)::text);$$) \gset
CALL scene($$ON a: alarm DO careful(); careless(); divide(n := 0);$$);
CALL happen(0, 'alarm');
TABLE story;

-- They can be issued by hand.  A run finishes under the definition that it began with.
SELECT deal.create_action('slow', steps => $$WAIT '3 s'; say(what := 'old');$$) \gset
CALL scene($$ON d: SUCCEEDED slow DO say(what := 'done');$$);
CALL pass(0);
SELECT deal.issue('slow') \gset
CALL pass(1);
SELECT deal.create_action('slow', steps => $$WAIT '3 s'; say(what := 'new');$$, replace => true) \gset
SELECT deal.issue('slow') \gset
CALL pass(5);
TABLE story;

-- What they call cannot be dropped from under them.
\set VERBOSITY terse
SELECT deal.drop_action('confirm');

-- Steps that call themselves are cut like any endless chain.
SELECT deal.create_action('slow', steps => $$slow();$$, replace => true) \gset
CALL scene($$ON a: alarm DO slow();$$);
CALL happen(0, 'alarm');
SELECT status, count(*) FROM runs GROUP BY 1 ORDER BY 1;
TABLE errors;
