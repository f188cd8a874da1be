# "dealctl listen --exec" answers for its program, whatever that does.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Deal::Dealctl qw(dealctl finished refused_ok);
use Deal::Process qw(wait_until);

my $MEGABYTE = "repeat('x', 1000000)";
my $EXITED = 'the program exited with status';

my $folder = PostgreSQL::Test::Utils::tempdir;
my $node = Deal::Dealctl->launch('main');

$node->define('job', 'retries => 0');

# Gives one action to a Perl program, and returns how it ended.
sub outcome_of
{
	my ($program, $note, @options) = @_;
	my $id = $node->issue('job', $note);
	my $listener =
	  dealctl(qw(listen job --count 1), @options, '--exec', $^X, '-e', $program);

	return $listener->stderr if $listener->status ne '0';
	return $node->action($id, 'status, coalesce(result::text, error)');
}

for my $case (
	[ 'no output', '', 'succeeded|' ],
	[ 'JSON', 'print qq({"a":[1]}\n)', 'succeeded|{"a": [1]}' ],
	[ 'plain text', 'print "done"', 'succeeded|' ],
	[ 'broken JSON', 'print "{1"', 'succeeded|' ],
	[ 'JSON and a zero byte', 'print "1\0x"', 'succeeded|' ],
	[ 'JSON that is not UTF-8', 'print qq("\xff")', 'succeeded|' ],
	[ 'JSON that jsonb refuses', 'print q("\u0000")', 'succeeded|' ],
	[ 'deep JSON', 'print "[" x 65000', 'succeeded|' ],
	[ 'JSON of 64 kB', 'print " " x 65535, 7', 'succeeded|7' ],
	[ 'longer JSON', 'print 7, " " x 5e6', 'succeeded|' ],
	[ 'an exit status', 'warn "stuck\n"; exit 3', "failed|$EXITED 3: stuck" ],
	[ 'a signal', 'kill "PIPE", $$', 'failed|the program was ended by signal 13' ],
	[
		'a long complaint',
		'print STDERR "a" x 1e6, "z" x 2048; exit 1',
		"failed|$EXITED 1: " . 'z' x 2048
	],
	[
		'a binary complaint',
		'print STDERR "\0\e\xff"; exit 1',
		"failed|$EXITED 1: \\u0000\\u001b\xef\xbf\xbd"
	])
{
	my ($name, $program, $expected) = @$case;

	is(outcome_of($program), $expected, $name);
}

is(outcome_of('print length((<STDIN> =~ /"note": "(x*)".*\n/)[0])', $MEGABYTE),
	'succeeded|1000000', 'a megabyte of input');
is(outcome_of('exit', $MEGABYTE), 'succeeded|', 'input that is not read');
is(outcome_of('print "x" x 1e6; exit !<STDIN>', $MEGABYTE),
	'succeeded|', 'much output before the input is read');
is(outcome_of('$| = 1; exit if fork; select undef, undef, undef, 0.1 while print " "'),
	'succeeded|', 'a child that outlives it and holds its output open');

subtest 'no shell' => sub {
	my $id = $node->issue('job');

	finished(qw(listen job --count 1 --exec=echo), '"$HOME;', '*', '--count"');
	is($node->action($id, 'result'), '"$HOME; * --count"', 'arguments go as they are');

	append_to_file("$folder/script", "exit 0\n");
	chmod 0755, "$folder/script";
	my @ids = map { $node->issue('job') } 1 .. 2;
	refused_ok([ qw(listen job --exec), "$folder/script" ],
		1, qr/could not be started/, 'a script without an interpreter');
	is($node->action($ids[0], 'status'), 'failed', 'it costs one action');
	is($node->action($ids[1], 'attempts'), 0, 'and no more');
	finished(qw(listen job --count 1));
};

my $OUT_OF_TIME = 'failed|the program ran out of time';

is(outcome_of('$SIG{TERM} = sub { die "tidied\n" }; eval { sleep }; warn $@', undef, '--lease=4 s'),
	"$OUT_OF_TIME: tidied", 'a program that hangs is asked to end');
is(outcome_of('print "x" x 4096 while 1', undef, '--lease=4 s'),
	$OUT_OF_TIME, 'so is one that never stops writing');

subtest 'a program and its child that ignore SIGTERM' => sub {
	my $program = "open F, '>', '$folder/lock'; flock F, 2; "
	  . '$SIG{TERM} = "IGNORE"; fork; sleep 600';

	is(outcome_of($program, $MEGABYTE, '--lease=4 s'), $OUT_OF_TIME, 'it fails in time');
	is(outcome_of("open F, '<', '$folder/lock' or die; flock F, 2"),
		'succeeded|', 'both are gone, as their lock is free');
};

subtest "an action's timeout" => sub {
	$node->define('brief', 'retries => 0', "timeout => '4 s'");
	my $id = $node->issue('brief');

	finished(qw(listen brief --count 1 --lease 1h --exec sleep 60));
	is($node->action($id, 'status, error'), $OUT_OF_TIME, 'it shortens the lease');
};

subtest 'a broadcast' => sub {
	$node->define('news', 'broadcast => true');
	my $listener = dealctl(qw(listen news --broadcasts --count 1 --exec tee), "$folder/news");

	$node->await_listener($listener);
	my $id = $node->issue('news');
	is($listener->status, 0, 'it is served');
	like(slurp_file("$folder/news"), qr/^\{"id":$id,.*"hello"/, 'by the program');
	is($node->action($id, 'status, result'), 'succeeded|', 'with no answer');
};

subtest 'a forged broadcast' => sub {
	$node->define('guarded');
	my $listener = dealctl(qw(listen guarded --count 1 --exec tee), "$folder/guarded");

	$node->await_listener($listener);
	$node->sql(q{NOTIFY guarded, '{"id":0,"action":"guarded","args":{}}'});
	my $id = $node->issue('guarded');
	is($listener->status, 0, 'one action is served');
	like(slurp_file("$folder/guarded"), qr/^\{"id":$id,/, 'the one that deal issued');
};

# Returns a listener whose program is at work until release(), and the action's id.
sub begin_work
{
	my ($last_words, @options) = @_;
	my $id = $node->issue('job');

	unlink "$folder/begun", "$folder/released";
	my $listener = dealctl(qw(listen job --lease 10min), @options, '--exec', $^X, '-e', <<"PERL");
open F, '>', '$folder/begun';
select undef, undef, undef, 0.02 until -e '$folder/released';
$last_words
PERL
	wait_until('the program to begin', sub { -e "$folder/begun" });
	return ($listener, $id);
}

sub release
{
	return append_to_file("$folder/released", '');
}

subtest 'one signal' => sub {
	my ($listener, $id) = begin_work('print 1');
	my $next = $node->issue('job');

	$listener->signal('TERM');
	release();
	is($listener->status, 0, 'it exits');
	is($node->action($id, 'status, result'), 'succeeded|1', 'after the action in hand');
	is($node->action($next, 'attempts'), 0, 'and takes no other');
	finished(qw(listen job --count 1));
};

subtest 'two signals' => sub {
	my ($listener, $id) = begin_work('');

	is($listener->signal('TERM')->signal('INT')->status, 0, 'it exits');
	is($node->action($id, 'error'), 'the program was interrupted', 'at once');
};

for my $case ([ 'print 1', 'succeeded|1|1' ], [ 'exit 4', "failed|1|$EXITED 4" ])
{
	my ($last_words, $expected) = @$case;
	my ($listener, $id) = begin_work($last_words, '--count=1');

	$node->stop;
	release();
	$listener->await_stderr(qr/connection to server on socket/);
	$node->start;
	is($listener->status, 0, "$last_words during an outage: it waits for the server");
	is($node->action($id, 'status, attempts, coalesce(result::text, error)'),
		$expected, "$last_words during an outage: the answer arrives");
}

my ($listener, $id) = begin_work('');
$node->stop;
release();
is($listener->signal('TERM')->status, 1, 'stopping with an answer unsent is a failure');
like($listener->stderr, qr/before action $id could be answered/, 'which names the action');

done_testing();
