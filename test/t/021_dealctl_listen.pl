# "dealctl listen" prints actions, and acknowledges only what it has printed.
use strict;
use warnings FATAL => 'all';

use Test::More;

use Deal::Dealctl qw(dealctl finished refused_ok);

my $MEGABYTE = "repeat('x', 1000000)";

my $node = Deal::Dealctl->launch('main');

$node->define($_) for qw(valves shared);
$node->define('once', 'retries => 0');

subtest 'waiting actions, and --count' => sub {
	my @ids = map { $node->issue('valves', "'n$_'") } 0 .. 2;
	my $listener = dealctl(qw(listen valves --count 2));

	is($listener->status, 0, 'it stops by itself');
	is_deeply(
		[ $listener->records ],
		[
			map {
				{
					id => $ids[$_],
					action => 'valves',
					args => { note => "n$_" },
					due_at => $node->action($ids[$_], q{to_json(due_at) #>> '{}'}),
					attempt => 1
				}
			} 0 .. 1
		],
		'one line for each');
	is($node->action($_, 'status'), 'succeeded', 'acknowledged') for @ids[ 0, 1 ];
	is($node->action($ids[2], 'status, attempts'), 'pending|0', 'no more claimed');
	finished(qw(listen valves --count 1));
};

for my $signal (qw(INT TERM))
{
	my $listener = dealctl(qw(listen valves));

	$node->await_listener($listener);
	$node->await_status($node->issue('valves'), 'succeeded');
	is($listener->signal($signal)->status, 0, "SIG$signal ends it");
	is($listener->stderr, '', "SIG$signal: with no complaint");
}

subtest 'awkward text' => sub {
	$node->issue('valves', $MEGABYTE);
	$node->issue('valves', q{U&'\001b[2J\000a\007f\009b\202e\00e9'});
	my $listener = finished(qw(listen valves --count 2));
	my @notes = map { $_->{args}{note} } $listener->records;

	ok($notes[0] eq 'x' x 1_000_000, 'a megabyte arrives whole');
	is($notes[1], "\e[2J\n\x7f\x{9b}\x{202e}\x{e9}", 'control characters are kept');
	is($listener->stdout =~ tr/\n -~//dr, "\xc3\xa9", 'but not raw');

	$node->sql(q{SELECT deal.create_action('odd', 'note text', notify => 'A "b"; c')});
	my $id = $node->issue('odd');
	finished('listen', 'A "b"; c', '--count=1');
	is($node->action($id, 'status'), 'succeeded', 'a channel that needs quotes');
};

subtest 'a closed standard output' => sub {
	my $id = $node->issue('once');

	pipe my $reader, my $writer or die "pipe: $!";
	close $reader;
	refused_ok([ qw(listen once), { stdout => $writer } ],
		1, qr/could not write/, 'no reader');
	is($node->action($id, 'status, attempts'), 'pending|0', 'nothing is claimed');

	refused_ok([ qw(listen once), { stdout => 'closed' } ],
		1, qr/could not write/, 'no file');
	like($node->action($id, 'status, error'), qr/^failed\|.*not be printed/, 'no ack');
};

for my $case (
	[ 'the reader leaves', 1, sub { close $_[1] } ],
	[ 'the reader stalls', 0, sub { $_[0]->signal('TERM') } ])
{
	my ($name, $status, $interrupt) = @$case;
	my $id = $node->issue('once', $MEGABYTE);
	my $next = $node->issue('once');

	pipe my $reader, my $writer or die "pipe: $!";
	my $listener = dealctl(qw(listen once), { stdout => $writer });
	sysread $reader, my $start, 1;
	$interrupt->($listener, $reader);
	is($listener->status, $status, "$name in mid-line: it exits");
	is($node->action($id, 'status'), 'failed', "$name: the action fails");
	is($node->action($next, 'attempts'), 0, "$name: the next was not held");
	finished(qw(listen once --count 1));
}

subtest 'broadcasts' => sub {
	$node->define('news', 'broadcast => true');
	my $listener = dealctl(qw(listen news --broadcasts --count 2));

	$node->await_listener($listener);
	$node->sql("NOTIFY news, '$_'")
	  for '', 'no "args" here', '["args"]', '{"id":1,"action":"args"}';
	my @ids = map { $node->issue('news', "'n$_'") } 0 .. 1;

	is($listener->status, 0, 'they count');
	is_deeply(
		[ map { [ @$_{qw(id action args attempt)} ] } $listener->records ],
		[ map { [ $ids[$_], 'news', { note => "n$_" }, undef ] } 0 .. 1 ],
		'they are printed, and other notifications are not');
	is($node->sql("SELECT count(*) FROM deal.audit WHERE kind = 'ignored'"),
		0, 'they get no answer');
};

subtest 'competing listeners' => sub {
	my @listeners = map { dealctl(qw(listen shared)) } 1 .. 4;
	my @ids = split /\n/, $node->sql(<<'SQL');
SELECT deal.issue('shared', '{"note": ""}') FROM generate_series(1, 200) ORDER BY 1
SQL

	$node->wait_for_answer(<<'SQL');
SELECT 1 FROM deal.actions WHERE action = 'shared' HAVING every(status = 'succeeded')
SQL
	$_->signal('TERM')->status for @listeners;
	is_deeply([ sort { $a <=> $b } map { $_->{id} } map { $_->records } @listeners ],
		\@ids, 'each action is printed once');
};

subtest 'privileges' => sub {
	$node->sql(<<'SQL');
CREATE ROLE pump LOGIN;
GRANT USAGE ON SCHEMA deal TO pump;
GRANT EXECUTE ON FUNCTION deal.claim, deal.ack, deal.fail TO pump;
SQL
	$node->define('pumps', "actuator => 'pump'");
	my $id = $node->issue('pumps');

	finished(qw(listen pumps -U pump --count 1 --exec true));
	is($node->action($id, 'status'), 'succeeded', "an actuator's are enough");
	refused_ok([qw(listen valves -U pump)], 1, qr/permission denied/, "another's channel");
};

for my $mode (qw(fast immediate))
{
	my $listener = dealctl(qw(listen valves --broadcasts --count 2));

	$node->await_listener($listener);
	$node->stop($mode);
	$listener->await_stderr(qr/connection to server on socket/);

	# Held still, so that it is sure to miss the first action's notification.
	$listener->signal('STOP');
	$node->start;
	my $missed = $node->issue('valves');
	$listener->signal('CONT');
	$node->await_status($missed, 'succeeded');
	$node->await_listener($listener);

	# Only a LISTEN can bring this one.
	$node->sql(q{NOTIFY valves, '{"id":0,"action":"valves","args":{}}'});
	is($listener->status, 0, "$mode restart: it carries on");
	is_deeply([ map { $_->{id} } $listener->records ],
		[ $missed, 0 ], "$mode restart: it catches up and listens again");
}

my $listener = dealctl(qw(listen valves));
$node->await_listener($listener);
$node->stop;
$listener->await_stderr(qr/connection to server on socket/);
is($listener->signal('TERM')->status, 0, 'it can be stopped while the server is away');

done_testing();
