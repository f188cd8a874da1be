# On the wall clock, a pending absence survives a crash and fires with its
# original deadline, with no further row to prompt it, and not early.
use strict;
use warnings FATAL => 'all';

use Test::More;
use Time::HiRes qw(sleep time);

use Deal::Node;

my $WINDOW_SECONDS = 3;

my $node = Deal::Node->launch('main');

$node->sql(<<"SQL");
CREATE TABLE reading (at timestamptz, sensor int);
SELECT deal.create_event('reading', time_column => 'at', lateness => '1 s');
SELECT deal.create_rule('silent', \$\$
  DETECT silent(sensor := r.sensor)
  ON r: reading,
     NOT reading(sensor = r.sensor) AFTER r WITHIN '$WINDOW_SECONDS s'
\$\$);
SQL

# Leaves one absence pending in the detector, and one that is already refuted.
# Returns the pending one's deadline, in Unix time.
sub fall_silent
{
	my ($sensor) = @_;

	$node->sql("INSERT INTO reading VALUES "
		  . "(now() - interval '1 ms', $sensor), (now(), $sensor)");
	$node->sql('SELECT deal.sync()');
	return $node->sql("SELECT extract(epoch FROM max(at)) + $WINDOW_SECONDS "
		  . "FROM reading WHERE sensor = $sensor");
}

sub check_absence
{
	my ($name, $sensor, $deadline) = @_;

	# Only reads until it is there: deal.sync() might wake the detector.
	my $first_seen = $node->wait_for_answer(
		    "SELECT extract(epoch FROM clock_timestamp()) FROM silent "
		  . "WHERE sensor = $sensor LIMIT 1");

	cmp_ok($first_seen, '>=', $deadline, "$name: it is not published early");
	$node->sql('SELECT deal.sync()');
	is($node->sql(<<"SQL"), $deadline, "$name: it fires once, at its deadline");
SELECT extract(epoch FROM at) FROM silent WHERE sensor = $sensor
SQL
	return;
}

sub outage_past
{
	my ($deadline) = @_;

	$node->stop('immediate');
	sleep 0.1 while time < $deadline + 1.5;
	$node->start;
	return;
}

my @CRASHES = (
	[ 'terminated detector', sub { $node->terminate_detector } ],
	[ 'killed detector', sub { $node->kill_detector } ],
	[ 'server crash', sub { $node->crash_server } ],
	[ 'outage past the deadline', \&outage_past ]);

for my $sensor (0 .. $#CRASHES)
{
	my ($name, $crash) = @{ $CRASHES[$sensor] };
	my $deadline = fall_silent($sensor);

  SKIP:
	{
		skip "$name: too slow a machine to crash before the deadline", 2
		  if time >= $deadline;
		$crash->($deadline);
		check_absence($name, $sensor, $deadline);
	}
}
$node->stop;

done_testing();
