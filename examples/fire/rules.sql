-- Smoke and heat in one area within 20 seconds are a fire; a fire opens the sprinklers.
CREATE EXTENSION deal;

CREATE TABLE reading (
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  sensor int, area int, kind text, value float8
);
SELECT deal.create_event('reading', time_column => 'at');

SELECT deal.create_rule('fire', $$
  DETECT fire(area := s.area, heat := t.value)
  ON s: reading(kind = 'smoke' AND value >= 950),
     t: reading(kind = 'temp' AND value >= 980 AND area = s.area)
  ALL WITHIN '20 s'
$$);

SELECT deal.create_action('sprinkle', 'area int', notify => 'valves');
SELECT deal.create_rule('suppress', $$
  ON f: fire ONCE PER (f.area) COOLDOWN '10 min'
  DO sprinkle(area := f.area) AFTER '2 s';
$$);
