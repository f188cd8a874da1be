# What each option of deal.create_action does.  sql/delivery_refusals.sql has
# their bad values, and 035_actions_by_hand.pl the approver.
use strict;
use warnings FATAL => 'all';

use JSON::PP qw(decode_json);
use Test::More;
use Time::HiRes qw(time);

use Deal::ActionNode;
use Deal::Receiver;

my $START = '2030-01-01 00:00';
my $node = Deal::ActionNode->launch('main', clock => 'data');

$node->add_roles(qw(alice valve stranger));
$node->advance_to($START);
$node->sql(<<'SQL');
CREATE TABLE called (place serial, n int);
CREATE FUNCTION note_call(n int) RETURNS void LANGUAGE sql
AS 'INSERT INTO public.called (n) VALUES (n)';
SQL

sub advance_by
{
	my ($interval) = @_;

	$node->advance_to(
		$node->sql("SELECT clock_time + interval '$interval' FROM deal.status"));
	return;
}

sub claim_when_pending
{
	my ($id, $channel) = @_;

	$node->await_action($id, "status = 'pending'");
	return $node->claim($channel);
}

# The arguments of note_call since the last time.
sub calls
{
	$node->sync;
	return $node->sql('WITH c AS (DELETE FROM called RETURNING *) '
		  . "SELECT string_agg(n::text, ' ' ORDER BY place) FROM c");
}

subtest 'retries' => sub {
	$node->define('flaky', '', "notify => 'flaky', retries => 2");
	my $id = $node->issue('flaky');

	is($node->claim('flaky'), $id, 'the first attempt');
	for my $least_pause (0.75, 1.5)
	{
		my $failed_at = time;

		$node->sql("SELECT deal.fail($id, 'jammed')");
		is(claim_when_pending($id, 'flaky'), $id, 'another, under the same id');
		cmp_ok(time - $failed_at, '>=', $least_pause, 'after a growing pause');
	}
	$node->sql("SELECT deal.fail($id, 'still jammed')");
	is($node->action($id, 'status, attempts, error'),
		'failed|3|still jammed', 'the last failure is final');
};

subtest 'timeout caps a lease' => sub {
	$node->define('brief', '',
		"notify => 'brief', timeout => '500 ms', retries => 0");
	my $id = $node->issue('brief');
	my $claimed_at = time;

	is($node->claim('brief', 1, '1 day'), $id, 'a day is asked for');
	is($node->outcome($id), 'failed|1', 'the lease runs out');
	cmp_ok(time - $claimed_at, '>=', 0.5, 'and not early');
};

subtest 'expires' => sub {
	$node->define('soon', '', "notify => 'stale', expires => '1 min'");
	$node->define('usual', '', "notify => 'stale'");
	$node->define('never', '', "notify => 'stale', expires => '0'");
	my @ids = map { $node->issue($_) } qw(soon usual never);

	for my $step (
		[ '59 s', 'pending pending pending' ],
		[ '1 s', 'expired pending pending' ],
		[ '13 min 59 s', 'expired pending pending' ],
		[ '1 s', 'expired expired pending' ],
		[ '1 year', 'expired expired pending' ])
	{
		advance_by($step->[0]);
		is(join(' ', map { $node->action($_, 'status') } @ids),
			$step->[1], "after another $step->[0]");
	}
	is($node->audited($ids[0], 'expired', "at - '$START'"),
		'00:01:00', 'the audit log has the time');
	is($node->claim('stale'), $ids[2], 'what has expired is not handed out');
};

subtest 'a hook expires only if it is told to' => sub {
	my $hook = "function => 'public.note_call'";

	$node->define('lasting', 'n int', $hook);
	$node->define('fleeting', 'n int', "$hook, expires => '1 min'");
	$node->sql(<<'SQL');
CREATE TABLE cause (at timestamptz);
SELECT deal.create_event('cause', 'at');
SELECT deal.create_rule('react', 'ON c: cause DO lasting(n := 1); fleeting(n := 2);');
INSERT INTO cause SELECT clock_time - interval '1 h' FROM deal.status;
SQL
	is(calls(), 1, 'of two whose cause is an hour late, one runs');
	is($node->sql("SELECT status FROM deal.actions WHERE action = 'fleeting'"),
		'expired', 'and the other has expired');
};

subtest 'priority' => sub {
	my %priorities = (low => -5, middle => 0, high => 5);

	for my $name (keys %priorities)
	{
		my $priority = "priority => $priorities{$name}";

		$node->define($name, '', "notify => 'ranked', $priority");
		$node->define("${name}_hook", 'n int',
			"function => 'public.note_call', $priority");
	}
	my @ids = map { $node->issue($_) } qw(low middle high middle high);

	is($node->claim('ranked', 1), $ids[2], 'the highest is claimed first');
	is($node->claim('ranked'), "@ids[4, 1, 3, 0]", 'and equals in order');

	$node->sql('BEGIN');
	$node->issue("${_}_hook", n => $priorities{$_}) for qw(low middle high);
	$node->sql('COMMIT');
	$node->sync;
	is($node->sql(<<'SQL'), '{high_hook,middle_hook,low_hook}', 'so are hooks');
SELECT array_agg(name ORDER BY id) FROM deal.audit
WHERE kind = 'delivered' AND name LIKE '%hook'
SQL
	calls();
};

subtest 'rate_limit spaces actions out' => sub {
	my $receiver = Deal::Receiver->new->start;

	$node->define('paced', 'n int', sprintf "url => '%s', rate_limit => '5/s'",
		$receiver->url('paced'));
	my $issued_at = time;
	my @ids = map { $node->issue('paced', n => $_) } 0 .. 5;

	is($node->outcome($_), 'succeeded|1', 'each is sent') for @ids;
	my @requests = $receiver->requests('paced');
	cmp_ok($requests[$_]{at} - $issued_at, '>=', 0.2 * $_, "request $_ waits")
	  for 1 .. 5;
	$receiver->stop;
};

subtest 'rate_limit holds back only its own action' => sub {
	$node->define('rare', '', "notify => 'shared', rate_limit => '1/1 h'");
	$node->define('free', '', "notify => 'shared'");
	my @ids = map { $node->issue($_) } qw(rare rare free);

	is($node->claim('shared'), "@ids[0, 2]", 'one is let out');
	$node->sql("SELECT deal.ack($ids[0])");
	is($node->claim('shared'), '', 'an ack does not free the next');
	is($node->action($ids[1], 'status'), 'scheduled', 'which waits');
};

subtest 'rate_limit lets no burst build up for an absent actuator' => sub {
	$node->define('drip', '', "notify => 'drip', rate_limit => '2/100 ms'");
	my @ids = map { $node->issue('drip') } 1 .. 5;

	$node->await_action($ids[1], "status = 'pending'");
	$node->sql('SELECT pg_sleep(0.5)');
	is($node->claim('drip'), "@ids[0, 1]", 'only two wait unclaimed');
	$node->await_action($ids[3], "status = 'pending'");
	is($node->claim('drip'), "@ids[2, 3]", 'and then the next two');
};

subtest 'order_by' => sub {
	$node->define('move', 'area int, valve int, step int',
		"notify => 'moves', order_by => 'area, valve', retries => 1");
	my @ids = map { $node->issue('move', area => 1, valve => 1, step => $_) }
	  1 .. 4;
	my $other = $node->issue('move', area => 1, valve => 2, step => 1);

	is($node->claim('moves'), "$ids[0] $other", 'one for each key');
	is($node->claim('moves'), '', 'and no more while those are out');
	$node->sql("SELECT deal.fail($ids[0], 'jammed')");
	is(claim_when_pending($ids[0], 'moves'), $ids[0], 'a retry keeps its place');
	$node->sql("SELECT deal.fail($ids[0], 'jammed')");
	is($node->claim('moves'), $ids[1], 'a final failure lets the next go');
	$node->sql("SELECT deal.cancel($ids[2])");
	is($node->claim('moves'), '', 'cancelling one behind it does not');
	$node->sql("SELECT deal.ack($ids[1])");
	is($node->claim('moves'), $ids[3], 'its ack does');
};

subtest 'order_by goes by due time, and NULL is a value' => sub {
	$node->define('turn', 'valve int', "notify => 'turns', order_by => 'valve'");
	my @ids = map {
		$node->sql(
			qq{SELECT deal.issue('turn', '{"valve": null}', clock_time + '$_') }
			  . 'FROM deal.status')
	} '2 s', '1 s';

	advance_by('3 s');
	is($node->claim('turns'), $ids[1], 'the one that fell due first');
	$node->sql("SELECT deal.ack($ids[1])");
	is($node->claim('turns'), $ids[0], 'then the other');
};

subtest 'order_by survives a crash' => sub {
	my @ids = map { $node->issue('turn', valve => 9) } 1 .. 2;

	is($node->claim('turns'), $ids[0], 'the first is out');
	$node->crash_server;
	is($node->claim('turns'), '', 'the second still waits');
	$node->sql("SELECT deal.ack($ids[0])");
	is($node->claim('turns'), $ids[1], 'for the ack');
};

subtest 'order_by holds back an action retried by hand' => sub {
	my ($retried, $out) = map { $node->issue('turn', valve => 8) } 1 .. 2;

	$node->claim('turns');
	$node->sql("SELECT deal.fail($retried, 'jammed'), deal.cancel($retried)");
	is($node->claim('turns'), $out, 'the next has gone out');
	$node->sql("SELECT deal.retry($retried)");
	is($node->claim('turns'), '', 'so the retried one waits');
	$node->terminate_detector;
	is($node->claim('turns'), '', 'also when the detector has restarted');
	$node->sql("SELECT deal.ack($out)");
	is($node->claim('turns'), $retried, 'for the ack');
};

subtest 'actuator' => sub {
	$node->define('shut', '', "notify => 'guarded', actuator => 'valve'",
		'alice');
	my $id = $node->issue('shut');
	my $claim = "SELECT id FROM deal.claim('guarded')";

	$node->sync;
	is($node->sqlstate_of($claim, 'stranger'), '42501', 'nobody else claims');
	is($node->sql_as('valve', $claim), $id, 'the actuator does');
	is($node->sqlstate_of("SELECT deal.$_", 'stranger'),
		'42501', "nobody else may $_")
	  for "ack($id)", "fail($id, 'no')";
	is($node->sql_as('stranger', 'TABLE deal.actions'), '', 'or sees it');
	is($node->sql_as('valve', "SELECT deal.ack($id)"), 't', 'the actuator acks');
	is($node->audited($id, 'succeeded', 'actor'), 'valve', 'on the record');
};

subtest 'broadcast' => sub {
	$node->define('announce', 'area int', "notify => 'news', broadcast => true");
	$node->listen_to('news');
	my $id = $node->issue('announce', area => 7);

	is_deeply(
		[ map { decode_json($_->{payload}) } $node->heard_on('news') ],
		[ { id => $id, action => 'announce', args => { area => 7 } } ],
		'a listener gets the arguments');
	is($node->action($id, 'status'), 'succeeded', 'no answer is awaited');
	is($node->claim('news'), '', 'and there is nothing to claim');
};

$node->stop;
done_testing();
