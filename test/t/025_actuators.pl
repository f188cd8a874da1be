# The manual's actuators in Python and Node.  The one in C is in the fire demo.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Deal::Dealctl;
use Deal::Process;

# Where scripts/install-packages leaves the module "pg".
local $ENV{NODE_PATH} = join ':', '/usr/share/nodejs',
  '/usr/local/lib/deal-tests/node_modules', $ENV{NODE_PATH} // ();

my $node = Deal::Dealctl->launch('main');

$node->sql(<<'SQL');
CREATE ROLE plumber LOGIN;
GRANT USAGE ON SCHEMA deal TO plumber;
GRANT EXECUTE ON FUNCTION deal.claim, deal.ack, deal.fail TO plumber;
SELECT deal.create_action('sprinkle', 'area int', notify => 'valves', retries => 0,
                          actuator => 'plumber');
SQL

sub sprinkle
{
	my ($area) = @_;

	return $node->sql(qq{SELECT deal.issue('sprinkle', '{"area": $area}')});
}

sub check_actuator
{
	my (@command) = @_;
	my $early = sprinkle(1);
	my $actuator = Deal::Process->start([ qw(env PGUSER=plumber), @command ]);

	$node->await_status($early, 'succeeded');
	$node->await_listener($actuator);
	my ($wrong, $late) = map { sprinkle($_) } -1, 2;
	$node->await_status($late, 'succeeded');
	$actuator->signal('TERM')->status;

	is($actuator->stdout, "sprinkle area 1\nsprinkle area 2\n", 'old and new actions');
	is($node->action($late, 'result'), '{"opened": 2}', 'a result');
	is($node->action($wrong, 'status, error'), 'failed|there is no area -1', 'a failure');
	return;
}

# The distribution's Python first: another on the PATH would not see its modules.
my ($python) = grep { -x } '/usr/bin/python3';

for my $case (
	[ $python // 'python3', 'valves.py', '-c', 'import psycopg2' ],
	[ 'node', 'valves.js', '-e', 'require("pg")' ])
{
	my ($interpreter, $file, @probe) = @$case;

	ok(index(slurp_file('docs/actuators.md'), slurp_file("examples/actuators/$file")) >= 0,
		"the manual shows $file as it is");
	subtest $file => sub {
		plan skip_all => "$interpreter cannot $probe[1]"
		  if Deal::Process->start([ $interpreter, @probe ])->status ne '0';
		check_actuator($interpreter, "examples/actuators/$file");
	};
}

$node->stop;
done_testing();
