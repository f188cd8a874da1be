-- Values of many types come through a wait unchanged.
\set ECHO none
\i sql/include/steps.sql
\set ECHO all

CREATE TYPE mood AS ENUM ('calm', 'alarmed');
CREATE TYPE place AS (level int, name text);
CREATE TABLE sample (at timestamptz, exact numeric, inexact float8, word text, bytes bytea,
                     span interval, tree jsonb, list int[], range numrange, mood mood, place place);
CREATE TABLE kept (LIKE sample);
CREATE FUNCTION keep(exact numeric, inexact float8, word text, bytes bytea, span interval,
                     tree jsonb, list int[], range numrange, mood mood, place place) RETURNS void
BEGIN ATOMIC
  INSERT INTO kept VALUES (NULL, exact, inexact, word, bytes, span, tree, list, range, mood, place);
END;
SELECT deal.create_event('sample', 'at'),
       deal.create_action('keep', pg_get_function_arguments('keep'::regproc),
                          function => 'public.keep') \gset

-- From an event to a hook.  The row itself is gone by then.
CALL scene($$ON x: sample DO
  WAIT '2 s';
  keep(exact := x.exact, inexact := x.inexact, word := x.word, bytes := x.bytes, span := x.span,
       tree := x.tree, list := x.list, range := x.range, mood := x.mood, place := x.place) AFTER '1 s';$$);
INSERT INTO sample VALUES (t(0), 1.100, 0.1::float8 + 0.2, 'a "b" \ ''c''', '\x00ff', '1 mon -2 days',
                           '{"a": [null]}', '{{1,NULL},{3,4}}', '(1.5,)', 'alarmed', (-2, NULL));
INSERT INTO sample (at, word, list) VALUES (t(0), '', '{}');
CALL pass(1);
DELETE FROM sample;
CALL pass(3);
SELECT * FROM kept ORDER BY word;

-- Whole rows, the query's lookups and aggregates, and a value too long for a page.
CALL scene($$ON a: alarm, l: (SELECT a.n * 2 AS twice), COLLECT w: reply BEFORE a WITHIN '5 s' DO
  WAIT '2 s';
  say(what := concat_ws(' ', l.twice, count(w), sum(w.n), length(a.word), md5(a.word)));
  say(what := (to_jsonb(a) - 'word' - 'at')::text);$$);
CALL happen(0, 'reply', 10);
CALL happen(1, 'reply', 20);
SELECT string_agg(md5(n::text), '') AS long FROM generate_series(1, 10000) n \gset
SELECT md5(:'long');
CALL happen(2, 'alarm', 4, :'long');
CALL pass(5);
TABLE story;
