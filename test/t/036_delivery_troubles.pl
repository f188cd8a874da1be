# Troubles with delivery that users of other systems have met: outages, backlogs,
# large payloads, and answers that come late, twice or never.
use strict;
use warnings FATAL => 'all';

use Digest::MD5 qw(md5_hex);
use JSON::PP    qw(decode_json);
use Test::More;

use Deal::ActionNode;
use Deal::Receiver;

my $node = Deal::ActionNode->launch('main');
my $receiver = Deal::Receiver->new;

# An action, an event table NAME_cause, and a rule from the one to the other.
sub define_reaction
{
	my ($name, $options) = @_;

	$node->define($name, 'note text', $options);
	$node->sql(<<"SQL");
CREATE TABLE ${name}_cause (at timestamptz DEFAULT clock_timestamp(), note text);
SELECT deal.create_event('${name}_cause', 'at');
SELECT deal.create_rule('$name', 'ON c: ${name}_cause DO $name(note := c.note);');
SQL
	return;
}

# Returns the id of the action that the row leads to.  $note is SQL.
sub cause
{
	my ($name, $note) = @_;

	$node->sql("INSERT INTO ${name}_cause (note) VALUES ($note)");
	$node->sync;
	return $node->sql("SELECT max(id) FROM deal.actions WHERE action = '$name'");
}

sub tally
{
	my ($name) = @_;

	return $node->sql(<<"SQL");
SELECT string_agg(count || ' ' || status, ', ' ORDER BY status)
FROM (SELECT status, count(*) FROM deal.actions WHERE action = '$name' GROUP BY 1) AS s
SQL
}

subtest 'a webhook outlasts its receiver being down' => sub {
	my $url = $receiver->url('outage');

	define_reaction('patient', "url => '$url', retries => 20");
	define_reaction('hasty', "url => '$url', retries => 0");
	my ($patient, $hasty) = map { cause($_, "'x'") } qw(patient hasty);

	is($node->outcome($hasty), 'failed|1', 'one with no retries is kept, failed');
	$node->await_action($patient, "status = 'scheduled' AND attempts > 0");
	$node->crash_server;
	$receiver->start;
	is($node->outcome($patient, 'status'), 'succeeded', 'the other gets through');
	$node->sql("SELECT deal.retry($hasty)");
	is($node->outcome($hasty, 'status'), 'succeeded', 'so does a dead letter');
	is_deeply(
		[ map { $_->{headers}{'idempotency-key'} } $receiver->requests('outage') ],
		[ $patient, $hasty ],
		'each under its first id');
};

subtest 'a backlog is let out a few at a time, and what is stale never' => sub {
	my $detector = $node->detector_pid;

	define_reaction('backlog', sprintf "url => '%s', timeout => '1 h'",
		$receiver->url('backlog', { is_held => 1 }));
	$node->sql(<<'SQL');
SELECT deal.pause();
INSERT INTO backlog_cause SELECT now() - interval '1 h', 'stale' FROM generate_series(1, 2000);
INSERT INTO backlog_cause SELECT now(), 'fresh' FROM generate_series(1, 200);
SELECT deal.resume();
SQL
	$receiver->await_requests('backlog', 16);
	is($node->outcome(cause('hasty', "'x'")), 'succeeded|1', 'others go ahead');
	is(tally('backlog'), '16 delivered, 2000 expired, 184 pending',
		'sixteen are under way');
	$receiver->release('backlog');
	$node->await_all_ended;
	is_deeply(
		[ map { $_->{args}{note} } $receiver->messages('backlog') ],
		[ ('fresh') x 200 ],
		'the fresh ones are sent, once');
	is($node->detector_pid, $detector, 'the detector has not restarted');
};

subtest 'a listener that was away misses nothing' => sub {
	define_reaction('missed', "notify => 'missed'");
	my @ids = map { cause('missed', "'$_'") } 1 .. 3;

	$node->listen_to('missed');
	is(scalar(() = $node->heard_on('missed')), 0, 'the notifications are gone');
	is($node->claim('missed'), "@ids", 'but its claim gets every action');
};

subtest 'a payload over 8000 bytes fails no insert' => sub {
	define_reaction('loud', "notify => 'loud', broadcast => true");
	$node->listen_to('loud');
	cause('loud', "''");
	my $room = 7999 - length(($node->heard_on('loud'))[0]{payload});

	for my $case (
		[ "repeat('x', $room)", 'args', 'the longest that fits' ],
		[ "repeat('x', $room + 1)", '', 'a byte more' ],
		[ "repeat(U&'\\20AC', 3000)", '', '3000 characters of three bytes' ],
		[ "repeat('\"', 5000)", '', '5000 that double in JSON' ])
	{
		my ($note, $has_args, $name) = @$case;
		my $id = cause('loud', $note);
		my ($heard) = map { decode_json($_->{payload}) } $node->heard_on('loud');

		is(join(' ', sort keys %$heard), join(' ', 'action', $has_args || (), 'id'),
			"$name: what is sent");
		is($node->action($id, "status, args ->> 'note' = $note"),
			'succeeded|t', "$name: the whole is in deal.actions");
	}
};

subtest 'a megabyte reaches each target whole' => sub {
	my $note = "(SELECT string_agg(md5(i::text), '' ORDER BY i) "
	  . 'FROM generate_series(1, 32768) AS i)';
	my $digest = $node->sql("SELECT md5($note)");

	define_reaction('big_notify', "notify => 'big'");
	define_reaction('big_hook', "function => 'pg_catalog.md5'");
	define_reaction('big_url', sprintf "url => '%s'", $receiver->url('big'));
	define_reaction('big_steps', "steps => 'big_notify(note := note);'");
	my $claim = "SELECT md5(args ->> 'note'), deal.ack(id) FROM deal.claim('big')";

	cause('big_notify', $note);
	is($node->sql($claim), "$digest|t", 'notify');
	my $steps = cause('big_steps', $note);
	is($node->sql($claim), "$digest|t", 'steps');
	is($node->outcome($steps, 'status'), 'succeeded', 'which then end');
	is($node->outcome(cause('big_hook', $note), 'result'),
		qq{"$digest"}, 'function');
	$node->outcome(cause('big_url', $note));
	is(md5_hex(($receiver->messages('big'))[0]{args}{note}), $digest, 'url');
	is($node->action(cause('loud', $note), "status, md5(args ->> 'note')"),
		"succeeded|$digest", 'broadcast');
};

subtest 'a command to an offline device is not shown as done' => sub {
	define_reaction('offline', "notify => 'device', retries => 0");
	$node->sql('SELECT deal.create_rule($$unanswered$$, '
		  . '$$DETECT unanswered(id := f.action_id) ON f: FAILED offline$$)');
	my $id = cause('offline', "'open'");

	is($node->action($id, 'status'), 'pending', 'notified is not delivered');
	is( $node->sql(
			"BEGIN; SELECT id FROM deal.claim('device', 1, '200 ms'); "
			  . "SELECT status FROM deal.actions WHERE id = $id; COMMIT"),
		"$id\ndelivered",
		'delivered is not succeeded');
	like($node->outcome($id, 'status, error'), qr/^failed\|.*lease/,
		'with no answer it fails');
	$node->sync;
	is($node->sql('SELECT id FROM unanswered'), $id, 'and a rule reacts to that');

	is($node->sql("SELECT deal.ack($id)"), 'f', 'an ack is then too late');
	is($node->action($id, 'status'), 'failed', 'it changes nothing');
	is($node->audited($id, 'ignored', "data ->> 'answer'"), 'ack', 'but is kept');
};

subtest 'an ack after its lease counts, and only once' => sub {
	define_reaction('tardy', "notify => 'tardy'");
	my $id = cause('tardy', "'open'");

	$node->claim('tardy', 1, '100 ms');
	$node->await_action($id, "status = 'pending'");
	is($node->sql("SELECT deal.fail($id, 'late')"), 'f', 'a failure does not');
	is($node->sql("SELECT deal.ack($id, '1'), deal.ack($id, '2')"),
		't|f', 'the first ack does');
	is($node->sql("SELECT deal.fail($id, 'no')"), 'f', 'and is not undone');
	is($node->claim('tardy'), '', 'the deed is not done again');
	is($node->action($id, 'status, result'), 'succeeded|1', 'its result stays');
	is($node->audited($id, 'succeeded', "data -> 'result'"), 1, 'one success');
	is($node->audited($id, 'ignored', "data ->> 'answer'"),
		"fail\nack\nfail", 'the other answers are on record');
};

subtest 'a writer sends no NOTIFY of its own' => sub {
	define_reaction('quiet', "notify => 'quiet'");
	$node->listen_to('quiet');
	$node->sql('INSERT INTO quiet_cause (note) SELECT generate_series(1, 100)');
	my %senders = map { $_->{pid} => 1 } $node->heard_on('quiet');

	is(join(' ', keys %senders), $node->detector_pid, 'the detector sends them');
	is(tally('quiet'), '100 pending', 'for every row');
};

$receiver->stop;
$node->stop;
done_testing();
