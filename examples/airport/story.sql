-- Three alarms in one day.
INSERT INTO area VALUES (1, '06:00', '22:00'), (2, '06:00', '22:00');
INSERT INTO warden VALUES ('warden 1', 1), ('warden 2', 2);

\echo '\n== A small fire, put out in time\n'
CALL happen('09:00:00', 'fire_detection', '{"area": 1}');
CALL happen('09:00:12', 'confirmation', '{"warden": "warden 1"}');
CALL happen('09:01:10', 'fire_report', '{"area": 1, "size": "SMALL"}');
CALL happen('09:02:30', 'fire_extinguished', '{"area": 1}');
CALL wait_until('10:00');
SELECT * FROM timeline('09:00', '10:00');

\echo '== The warden does not answer\n'
CALL happen('14:00:00', 'fire_detection', '{"area": 2}');
CALL wait_until('15:00');
SELECT * FROM timeline('14:00', '15:00');

\echo '== At night\n'
CALL happen('23:00:00', 'fire_detection', '{"area": 1}');
CALL wait_until('23:30');
SELECT * FROM timeline('23:00', '23:30');

\echo '== Why the first alarm was reset\n'
SELECT w.depth, w.at::time, w.kind, w.name, w.label, w.data - 'at' AS data
FROM deal.audit a, deal.why(a.id) w WHERE a.kind = 'issued' AND a.name = 'reset_alarm';
