# Through crashes of the server and of each kind of worker, hooks take effect
# exactly once, and other actions at least once under one id.
#
# DEAL_SEED picks the crashes and the pauses between them, and DEAL_CRASH_ROUNDS
# how often each kind happens.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

use Deal::ActionNode;
use Deal::Chance qw(test_seed between chance shuffled);
use Deal::Client;
use Deal::Compare qw(same_rows_ok);
use Deal::Receiver;

my $ROUNDS = $ENV{DEAL_CRASH_ROUNDS} // 2;
my @CRASHES = (
	['crash_server'], ['kill_detector'], ['terminate_detector'],
	map { ([ 'kill_worker', $_ ], [ 'terminate_worker', $_ ]) } 'deal hook',
	'deal http');

my $node = Deal::ActionNode->launch('main');
my $receiver = Deal::Receiver->new->start;
my $writer =
  Deal::Client->new($node, 'writer', 'CALL run_writer(' . test_seed() . ')');
my @actuators =
  map { Deal::Client->new($node, "actuator$_", "CALL run_actuator($_)") }
  1 .. 4;

sub survive
{
	my ($kind, @arguments) = @_;

	sleep(chance(0.25) ? 0 : between(100, 1000) / 1000);
	note "$kind @arguments";
	$node->$kind(@arguments);
	return if $kind =~ /^terminate/;
	$_->stop for $writer, @actuators;
	$_->start for $writer, @actuators;
	return;
}

sub actions_called
{
	my ($name) = @_;

	return "SELECT id, args FROM deal.actions WHERE action = '$name'";
}

sub check_records
{
	cmp_ok($node->sql('SELECT count(*) FROM reading'),
		'>=', 20, 'the load gives work');
	same_rows_ok(
		$node,
		"SELECT action, (args ->> 'n')::int, status FROM deal.actions",
		"SELECT action, n, 'succeeded' FROM reading, "
		  . "unnest('{hook,post,command}'::text[]) AS action",
		'each action exists once, and has succeeded');
	same_rows_ok(
		$node,
		"SELECT action_id FROM deal.audit WHERE kind = '$_'",
		'SELECT id FROM deal.actions',
		"each action is audited as $_ once") for qw(issued succeeded);
	return;
}

sub check_hooks
{
	same_rows_ok($node, 'TABLE effect', 'SELECT n FROM reading',
		'each hook took effect exactly once');
	is($node->sql(<<'SQL'), 't', 'and has its own result');
SELECT bool_and(result IS NOT DISTINCT FROM args -> 'n')
FROM deal.actions WHERE action = 'hook'
SQL
	return;
}

sub check_requests
{
	my $posts = join ', ',
	  map { "($_->{id}::bigint, jsonb_build_object('n', $_->{args}{n}))" }
	  $receiver->messages('post');

	same_rows_ok($node, "SELECT DISTINCT * FROM (VALUES $posts) AS post",
		actions_called('post'),
		'each request came under its id, and no other did');
	return;
}

sub check_leases
{
	same_rows_ok($node, 'SELECT DISTINCT id, args FROM delivery',
		actions_called('command'),
		'each command was carried out under its id, and no other was');
	is($node->sql('SELECT count(DISTINCT actuator) FROM lease'),
		4, 'four actuators competed');
	same_rows_ok(
		$node,
		'SELECT id, attempt FROM lease',
		"SELECT id, generate_series(1, attempts) FROM deal.actions "
		  . "WHERE action = 'command'",
		'each attempt went to one of them');
	is($node->sql(<<'SQL'), 't', 'a lease passed on only when it had run out');
SELECT bool_and(later.granted_at >= earlier.asked_at + interval '1 s')
FROM lease earlier JOIN lease later USING (id)
WHERE later.attempt > earlier.attempt
SQL
	return;
}

srand test_seed();
$node->sql(
	sprintf "\\set url %s\n\\i test/lib/Deal/delivery_load.sql",
	$receiver->url('post'));
$_->start for $writer, @actuators;
survive(@$_) for shuffled((@CRASHES) x $ROUNDS);
$writer->stop;
$node->await_all_ended;
$_->stop for @actuators;

is($_->errors, '', "$_->{name} met no error") for $writer, @actuators;
unlike(slurp_file($node->logfile), qr/\b(?:PANIC|TRAP):|by signal (?!9\b)/,
	'nothing crashed by itself');
check_records();
check_hooks();
check_requests();
check_leases();
$receiver->stop;
$node->stop;

diag 'The seed was DEAL_SEED=', test_seed()
  if !Test::More->builder->is_passing;
done_testing();
