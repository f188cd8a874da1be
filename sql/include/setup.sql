-- What the regression and pgTAP files share: the data clock, one event table,
-- and times written as seconds since the start of 2020.
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS deal;
RESET client_min_messages;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION t(seconds numeric) RETURNS timestamptz IMMUTABLE
RETURN to_timestamp(1577836800) + seconds * interval '1 s';
CREATE FUNCTION s(at timestamptz) RETURNS numeric IMMUTABLE
RETURN trim_scale(extract(epoch FROM at) - 1577836800);

CREATE TABLE reading (at timestamptz, sensor int, value float8);
SELECT deal.set_clock('data'), deal.create_event('reading', 'at') \gset

-- Each of these can follow a statement on its line.
\set sync 'SELECT deal.sync() AS synced \\gset'
\set state '\\echo :SQLSTATE'
