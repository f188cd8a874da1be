-- Area 3 has only heat and area 5 only smoke; area 7 has both.
INSERT INTO reading (sensor, area, kind, value)
VALUES (31, 3, 'temp',  985),
       (38, 3, 'smoke',  40),
       (58, 5, 'smoke', 960),
       (78, 7, 'smoke', 970),
       (71, 7, 'temp',  995);
