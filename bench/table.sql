-- What every measurement starts from.
CREATE TABLE reading(at timestamptz, sensor int, area int, kind text, value float8);

-- A match's share of the checksum in truth.sql; a, b and c are the times of its events.
CREATE FUNCTION checksum(match jsonb) RETURNS numeric LANGUAGE sql STABLE
RETURN (SELECT sum((extract(epoch FROM (match ->> event)::timestamptz
                                       - timestamptz '2027-01-01 00:00:00+00') * 1000)::bigint)
        FROM unnest('{a,b,c}'::text[]) AS event);
