-- Three alarms on the lower platform.
INSERT INTO route VALUES (-2, 'north stairs', 60, 3), (-2, 'south stairs', 110, 1),
                         (-2, 'tunnel walkway', 240, 2);

\echo '\n== The routes on offer\n'
CALL happen('08:00:00', 'fire', '{"level": -2}');
CALL wait_until('08:00:10');
SELECT rank, option, cost, expires_at::time FROM deal.proposals ORDER BY rank;

\echo '== The operator takes the first, and the smoke falls\n'
SELECT deal.choose(id, option, 'the cameras show it clear') FROM deal.proposals WHERE rank = 1 \gset
CALL happen('08:01:30', 'smoke', '{"level": -2, "density": 45}');
CALL happen('08:02:20', 'smoke', '{"level": -2, "density": 8}');
CALL wait_until('09:00');
SELECT * FROM timeline('08:00', '09:00');

\echo '== Nobody chooses, and the smoke stays\n'
CALL happen('12:00:00', 'fire', '{"level": -2}');
CALL happen('12:03:00', 'smoke', '{"level": -2, "density": 60}');
CALL wait_until('13:00');
SELECT * FROM timeline('12:00', '13:00');

\echo '== A false alarm, called off before the sprinklers start\n'
CALL happen('17:00:00', 'fire', '{"level": -2}');
CALL happen('17:01:45', 'false_alarm', '{"level": -2}');
CALL wait_until('18:00');
SELECT * FROM timeline('17:00', '18:00');
