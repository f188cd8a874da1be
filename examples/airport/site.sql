-- An airport: its areas and wardens, what they report, and what it can do.
CREATE TABLE area (id int PRIMARY KEY, staffed_from time NOT NULL, staffed_until time NOT NULL);
CREATE TABLE warden (name text PRIMARY KEY, area int NOT NULL REFERENCES area);

CREATE FUNCTION is_day(area_id int, at timestamptz) RETURNS boolean STABLE
RETURN (SELECT at::time >= staffed_from AND at::time < staffed_until FROM area WHERE id = area_id);

CREATE TABLE fire_detection (at timestamptz NOT NULL, area int);
CREATE TABLE confirmation (at timestamptz NOT NULL, warden text);
CREATE TABLE fire_report (at timestamptz NOT NULL, area int,
                          size text CHECK (size IN ('NONE', 'SMALL', 'BIG')));
CREATE TABLE fire_extinguished (at timestamptz NOT NULL, area int);

SELECT deal.create_event('fire_detection', time_column => 'at'),
       deal.create_event('confirmation', time_column => 'at'),
       deal.create_event('fire_report', time_column => 'at'),
       deal.create_event('fire_extinguished', time_column => 'at');

SELECT deal.create_action('notify_warden', 'warden text, area int', notify => 'pagers'),
       deal.create_action('reconnaissance', 'warden text, area int', notify => 'pagers'),
       deal.create_action('announce', 'message text', notify => 'loudspeakers'),
       deal.create_action('reset_alarm', 'area int', notify => 'alarm_panel'),
       deal.create_action('full_scale_alarm', 'area int', notify => 'alarm_panel');
