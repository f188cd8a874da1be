# On the wall clock, work that falls due while the server is down runs late or
# expires, as its action says, and is audited either way.
use strict;
use warnings FATAL => 'all';

use Test::More;
use Time::HiRes qw(sleep time);

use Deal::Node;

my $DELAY_SECONDS = 3;

my $node = Deal::Node->launch('main');

$node->sql(<<"SQL");
CREATE TABLE heater_on (at timestamptz);
SELECT deal.create_event('heater_on', 'at', lateness => '100 ms');

CREATE TABLE switched_off (step text);
CREATE FUNCTION switch_off(step text) RETURNS void
BEGIN ATOMIC INSERT INTO switched_off VALUES (step); END;
SELECT deal.create_action('switch_off', 'step text', function => 'public.switch_off');
SELECT deal.create_action('chime', 'step text', notify => 'c', expires => '500 ms');

SELECT deal.create_rule('delay', \$\$
  ON h: heater_on DO
    switch_off(step := 'delay') AFTER '$DELAY_SECONDS s';
    chime(step := 'delay') AFTER '$DELAY_SECONDS s';
\$\$);
SELECT deal.create_rule('wait', \$\$
  ON h: heater_on DO WAIT '$DELAY_SECONDS s'; switch_off(step := 'wait'); chime(step := 'wait');
\$\$);
SELECT deal.create_rule('time_out', \$\$
  ON h: heater_on DO
    WAIT '$DELAY_SECONDS s' WHEN again: heater_on THEN
    ELSE switch_off(step := 'time-out'); chime(step := 'time-out');
    END WAIT;
\$\$);
INSERT INTO heater_on VALUES (clock_timestamp());
SELECT deal.sync();
SQL

$node->stop('immediate');
my $stopped_at = time;
sleep 0.1 while time < $stopped_at + $DELAY_SECONDS + 1;
$node->start;
$node->sql('SELECT deal.sync()');

plan skip_all => 'too slow a machine to stop before the deadline'
  if $node->sql(<<"SQL") eq 't';
SELECT at + '$DELAY_SECONDS s' < to_timestamp($stopped_at) FROM heater_on
SQL

is($node->sql('SELECT step FROM switched_off ORDER BY step'),
	"delay\ntime-out\nwait", 'overdue work that never expires runs late, once');
is($node->sql("SELECT count(*) FROM deal.claim('c')"),
	0, 'a stale command reaches no actuator');
is($node->sql(<<'SQL'), <<'ROWS' =~ s/\n$//r, 'each outcome is audited');
SELECT name, kind, string_agg(rule, ' ' ORDER BY rule) FROM deal.audit
WHERE kind IN ('succeeded', 'failed', 'expired') GROUP BY name, kind ORDER BY name, kind
SQL
chime|expired|delay time_out wait
switch_off|succeeded|delay time_out wait
ROWS
$node->stop;

done_testing();
