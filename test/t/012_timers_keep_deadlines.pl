# A restart during "unlocked for 30 minutes" neither loses the timer nor starts
# it afresh, however the rule is written.
use strict;
use warnings FATAL => 'all';

use Test::More;

use Deal::Node;

my $node = Deal::Node->launch('main', clock => 'data');

$node->sql(<<'SQL');
CREATE TABLE lock (at timestamptz, door int, is_locked boolean);
SELECT deal.create_event('lock', 'at');
SELECT deal.create_action('remind', 'door int', notify => 'c', broadcast => true);

SELECT deal.create_rule('by_absence', $$
  ON u: lock(NOT is_locked), NOT lock(door = u.door AND is_locked) AFTER u WITHIN '30 min'
  DO remind(door := u.door);
$$);
SELECT deal.create_rule('by_delay', $$
  ON u: lock(NOT is_locked) UNTIL l: lock(door = u.door AND is_locked)
  DO remind(door := u.door) AFTER '30 min';
$$);
SELECT deal.create_rule('by_time_out', $$
  ON u: lock(NOT is_locked)
  DO WAIT '30 min' WHEN l: lock(door = u.door AND is_locked) THEN
     ELSE remind(door := u.door); END WAIT;
$$);
SELECT deal.create_rule('by_wait', $$
  ON u: lock(NOT is_locked) UNTIL l: lock(door = u.door AND is_locked)
  DO WAIT '30 min'; remind(door := u.door);
$$);
SQL

sub reminders_on
{
	my ($day) = @_;

	return $node->sql(<<"SQL");
SELECT rule, args, due_at::time FROM deal.actions
WHERE status = 'succeeded' AND due_at::date = '$day' ORDER BY rule
SQL
}

# Door 1 stays unlocked; door 2 is locked after the restart.
sub check_timers
{
	my ($day, $restart) = @_;

	$node->sql("INSERT INTO lock VALUES ('$day 10:00', 1, false), ('$day 10:00', 2, false)");
	$node->advance_to("$day 10:20");
	$node->$restart;
	$node->sql("INSERT INTO lock VALUES ('$day 10:25', 2, true)");
	$node->advance_to("$day 10:29:59.999999");
	is(reminders_on($day), '', "$restart: no timer fires early");

	$node->advance_to("$day 10:30");
	is( reminders_on($day),
		join("\n",
			map { qq(by_$_|{"door": 1}|10:30:00) } qw(absence delay time_out wait)),
		"$restart: timers keep their deadline, and can still be called off");
	return;
}

check_timers('2030-01-01', 'terminate_detector');
check_timers('2030-01-02', 'kill_detector');
check_timers('2030-01-03', 'crash_server');
$node->ran_cleanly_ok('all restarts');
$node->stop;

done_testing();
