-- A wrong rule is refused with a SQLSTATE, its place in the text and a hint.
\set ECHO none
\i sql/include/setup.sql
\set ECHO all
CREATE TABLE plain (at timestamptz);
CREATE TEMP TABLE fleeting (n int);
CREATE TABLE naive (at timestamp);
SELECT deal.create_event('naive'), deal.create_action('act', 'n int', notify => 'c'),
       deal.create_rule('one', 'DETECT one(n := r.sensor) ON r: reading'),
       deal.create_rule('two', 'DETECT two(n := o.n) ON o: one') \gset
CREATE VIEW footprint AS
SELECT (SELECT count(*) FROM pg_class) AS classes, (SELECT count(*) FROM pg_proc) AS functions,
       (SELECT count(*) FROM deal.rules) AS rules, (SELECT count(*) FROM deal.events) AS events,
       (SELECT count(*) FROM deal.audit) AS entries;
SELECT footprint AS before FROM footprint \gset

-- Syntax
SELECT deal.create_rule('x', $$$$); :state
SELECT deal.create_rule('x', $$DETECT d ON reading$$); :state
SELECT deal.create_rule('x', $$DETECT d(n = 1) ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading(value >)$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading(value > 1, sensor = 1)$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading(value > 1$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading WHERE 'open$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading WHERE true ALL WITHIN '1 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading DO act(n := 1)$$); :state
SELECT deal.create_rule('x', $$ON r: reading$$); :state
SELECT deal.create_rule('x', $$ON r: reading DO act(n := 1) act(n := 2)$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading, w: (1 + 1)$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := 'žluťoučký 火事') ON r: reading(nope)$$); :state

-- Tables, labels and columns
SELECT deal.create_rule('x', $$DETECT d ON r: nowhere$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: plain$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading, r: reading ALL WITHIN '1 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := q.value) ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := r.nope) ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := value) ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT d ON a: reading(value > b.value), b: reading ALL WITHIN '1 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := q.value) ON r: reading, NOT q: reading AFTER r WITHIN '1 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := w.b) ON r: reading, w: (SELECT 1 AS a)$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := w.a) ON r: reading, w: (SELECT 1 AS a, 2 AS a)$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading, w: (SELECT * FROM nowhere)$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading, w: (SELECT n FROM fleeting)$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading WHERE EXISTS (TABLE fleeting)$$); :state
SELECT deal.create_rule('x', $$DETECT d ON w: (SELECT 1)$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading(value)$$); :state

-- Windows
SELECT deal.create_rule('x', $$DETECT d ON r: reading, NOT reading$$); :state
SELECT deal.create_rule('x', $$DETECT d ON a: reading, b: reading NEAR a$$); :state
SELECT deal.create_rule('x', $$DETECT d ON a: reading, b: reading AFTER c WITHIN '1 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d ON a: reading AFTER a WITHIN '1 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d ON a: reading, w: (SELECT 1), b: reading AFTER w WITHIN '1 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d ON a: reading, b: reading AFTER a$$); :state
SELECT deal.create_rule('x', $$DETECT d ON a: reading, NOT reading AFTER a$$); :state
SELECT deal.create_rule('x', $$DETECT d ON a: reading, COLLECT w: reading UP TO a$$); :state
SELECT deal.create_rule('x', $$DETECT d ON a: reading, b: reading AFTER a WITHIN '0 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d ON a: reading, b: reading AFTER a ALL WITHIN '0 s'$$); :state

-- Intervals
SELECT deal.create_rule('x', $$DETECT d ON r: reading ALL WITHIN 5$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading ALL WITHIN 'soon'$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading ALL WITHIN '1 month'$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading ALL WITHIN '-1 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading ALL WITHIN '2000000000 days'$$); :state

-- Filters that are not repeatable
SELECT deal.create_rule('x', $$DETECT d ON r: reading(value > random())$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading(at > now())$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading(at > CURRENT_TIMESTAMP)$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading(at > 'now')$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading(sensor IN (SELECT 1))$$); :state

-- Aggregates
SELECT deal.create_rule('x', $$DETECT d(n := sum(r.value)) ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := w.value) ON r: reading, COLLECT w: reading UP TO r WITHIN '1 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := sum(v.value + w.value)) ON r: reading, COLLECT v: reading UP TO r WITHIN '1 s', COLLECT w: reading UP TO r WITHIN '1 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := sum(w.value + (SELECT 1))) ON r: reading, COLLECT w: reading UP TO r WITHIN '1 s'$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading(sum(value) > 1)$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := generate_series(1, 2)) ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := rank() OVER ()) ON r: reading$$); :state

-- What is detected
SELECT deal.create_rule('x', $$DETECT d(n := 1, n := 2) ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT d(at := r.at) ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT d(n := ROW(1, 2)) ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT one(m := 1) ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT one(n := r.at) ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT plain ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT naive ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT nowhere.d ON r: reading$$); :state
SELECT deal.create_rule('x', $$DETECT d ON r: reading ONCE PER (r.sensor)$$); :state
SELECT deal.create_rule('x', $$DETECT one(n := o.n) ON o: one$$); :state
SELECT deal.create_rule('x', $$DETECT one(n := o.n) ON o: two$$); :state

-- Actions
SELECT deal.create_rule('x', $$ON r: reading DO nothing()$$); :state
SELECT deal.create_rule('x', $$ON r: reading DO act()$$); :state
SELECT deal.create_rule('x', $$ON r: reading DO act(n := 1, m := 2)$$); :state
SELECT deal.create_rule('x', $$ON r: reading DO act(n := r.at)$$); :state
SELECT deal.create_rule('x', $$ON r: reading DO act(n := 'many')$$); :state

-- The arguments themselves
\set SHOW_CONTEXT never
SELECT deal.create_rule('x', NULL); :state
SELECT deal.create_rule('', 'DETECT d ON r: reading'); :state
SELECT deal.create_rule('pg_catalog.x', 'DETECT d ON r: reading'); :state

-- No refusal has left anything behind.
SELECT footprint::text = :'before' FROM footprint;
