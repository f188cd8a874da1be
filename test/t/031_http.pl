# What a url action sends, and what it makes of each kind of answer.
use strict;
use warnings FATAL => 'all';

use Digest::SHA  qw(hmac_sha256);
use HTTP::Date   qw(time2str);
use JSON::PP     qw(decode_json);
use MIME::Base64 qw(encode_base64);
use Test::More;

use Deal::ActionNode;
use Deal::Receiver;

my $node = Deal::ActionNode->launch('main');
my $receiver = Deal::Receiver->new->start;

# Issues a new action to an endpoint of the same name, which gives these answers.
sub post
{
	my ($name, $options, @answers) = @_;
	my $url = $receiver->url($name, @answers);

	$node->define($name, '', join ', ', "url => '$url'", $options || ());
	return $node->issue($name);
}

sub signature_of
{
	my ($request, $key) = @_;
	my $signed = join '.',
	  @{ $request->{headers} }{qw(webhook-id webhook-timestamp)},
	  $request->{body};

	return 'v1,' . encode_base64(hmac_sha256($signed, $key), '');
}

subtest 'the request' => sub {
	my $url = $receiver->url('report', { body => '{"ticket": 7}' });
	my %args = (area => 7, note => "\"caf\x{e9}\"\n\\", tags => [qw(a b)]);

	$node->define('report', 'area int, note text, tags text[]',
		qq{url => '$url', headers => '{"X-Plant": "north"}'});
	my $id = $node->issue('report', %args);
	is($node->outcome($id, 'status, attempts, result'),
		'succeeded|1|{"ticket": 7}', 'the answer is the result');

	my ($request, @others) = $receiver->requests('report');
	my $message = decode_json($request->{body});
	my $due_at = delete $message->{due_at};
	my %headers = %{ $request->{headers} };

	is(scalar @others, 0, 'it is sent once');
	is($request->{method}, 'POST', 'as a POST');
	is_deeply($message, { id => $id, action => 'report', args => \%args },
		'with its id, name and arguments');
	is($node->action($id, "due_at = '$due_at'"), 't', 'and its due time');
	is_deeply(
		[ @headers{qw(content-type idempotency-key webhook-id x-plant)} ],
		[ 'application/json', $id, $id, 'north' ],
		'the headers');
	is($headers{'webhook-signature'}, undef, 'no secret, no signature');
};

subtest 'signatures' => sub {
	my $binary = pack 'C*', 0, 255, 1 .. 30;
	my %keys = (
		encoded => [ 'whsec_' . encode_base64($binary, ''), $binary ],
		literal => [ ('open sesame') x 2 ],
		long => [ ('k' x 200) x 2 ]);
	my $before = time;
	my %ids =
	  map { $_ => post($_, "secret => '$keys{$_}[0]'", 500, 200) } keys %keys;

	for my $name (sort keys %keys)
	{
		is($node->outcome($ids{$name}), 'succeeded|2', "$name: sent twice");
		for my $request ($receiver->requests($name))
		{
			my $stamp = $request->{headers}{'webhook-timestamp'};

			is( $request->{headers}{'webhook-signature'},
				signature_of($request, $keys{$name}[1]),
				"$name: the signature verifies");
			ok($stamp >= $before && $stamp <= $request->{at},
				"$name: it is stamped in Unix seconds");
		}
	}
};

subtest 'statuses' => sub {
	my %outcomes = (
		(map { $_ => 'succeeded|1' } 200, 201, 204),
		(map { $_ => 'succeeded|2' } 429, 500, 502, 503),
		(map { $_ => 'failed|1' } 400, 401, 404, 409, 410, 422));
	my %ids = map { $_ => post("status$_", '', $_, 200) } keys %outcomes;

	is($node->outcome($ids{$_}), $outcomes{$_}, "$_, then 200: $outcomes{$_}")
	  for sort keys %outcomes;
	like($node->action($ids{404}, 'error'), qr/404/, 'the error has the status');
	like($node->audited($ids{404}, 'failed', "data ->> 'error'"),
		qr/404/, 'and so has the audit log');
	is($node->action($ids{500}, 'error'), '', 'a success clears the error');
};

subtest 'retries run out' => sub {
	my $id = post('broken', 'retries => 1', 503);

	is($node->outcome($id), 'failed|2', 'the action fails');
	is_deeply(
		[ map { $_->{headers}{'idempotency-key'} } $receiver->requests('broken') ],
		[ $id, $id ],
		'after two requests with one key');
};

subtest 'redirects are not followed' => sub {
	my $moved = { Location => $receiver->url('elsewhere') };

	is( $node->outcome(
			post("moved$_", '', { status => $_, headers => $moved })),
		'failed|1',
		"$_ fails") for 301, 302, 307, 308;
	is(scalar $receiver->requests('elsewhere'), 0, 'nothing goes elsewhere');
};

sub ask_to_wait
{
	my ($name, $status, $retry_after) = @_;

	return post($name, '',
		{ status => $status, headers => { 'Retry-After' => $retry_after } },
		200);
}

subtest 'Retry-After' => sub {
	my $date = time + 4;
	my $distant = ask_to_wait('distant', 429, '9' x 15);
	my @ids = (
		ask_to_wait('seconds', 429, 3),
		ask_to_wait('dated', 503, time2str($date)),
		ask_to_wait('garbled', 503, 'soon'),
		ask_to_wait('negative', 503, -5));

	is($node->outcome($_), 'succeeded|2', 'it is tried again') for @ids;
	my ($first, $second) = $receiver->requests('seconds');
	cmp_ok($second->{at} - $first->{at}, '>=', 3, 'after so many seconds');
	cmp_ok(($receiver->requests('dated'))[1]{at}, '>=', $date, 'or at a date');
	is($node->action($distant, 'status, attempts'),
		'scheduled|1', 'a huge number does not wrap round');
};

subtest 'results' => sub {
	my $text = "result #>> '{}'";
	my @cases = (
		[ array => '[1, "two"]', q{result = '[1, "two"]'} ],
		[ prose => 'all is well', "$text = 'all is well'" ],
		[ cut_json => '{"a": ', qq($text = '{"a": ') ],
		[ nul_escape => '"\u0000"', qq{$text = '"\\u0000"'} ],
		[ deep_json => '[' x 60_000, "$text = repeat('[', 60000)" ],
		[ empty => '', 'result IS NULL' ],
		[ large => 'x' x 5_000_000, "$text = repeat('x', 65536)" ],
		[ binary => "ok\0\xff", "($text)::bytea = '\\x6f6b00ff'" ],
		[ large_binary => "ok\0" x 30_000, "length(($text)::bytea) = 65536" ],
		[   cut_character => "\xe2\x82\xac" x 30_000,
			"$text = repeat(U&'\\20AC', 21845)"
		]);

	for my $case (@cases)
	{
		my ($name, $body, $check) = @$case;
		my $id = post($name, '', { body => $body });

		is($node->outcome($id, "status, attempts, $check"),
			'succeeded|1|t', $name);
	}
};

subtest 'a dead server' => sub {
	my $dead = Deal::Receiver->new;

	$node->define('dead', '', sprintf "url => '%s', retries => 1",
		$dead->url('dead'));
	my $id = $node->issue('dead');
	is($node->outcome(post('alive')), 'succeeded|1', 'others go ahead');
	is($node->outcome($id), 'failed|2', 'it is tried again, and fails');
	like($node->audited($id, 'failed', "data ->> 'error'"),
		qr/connect/i, 'the audit log says why');
	is($node->outcome(post('rude', '', { hangs_up => 1 }, 200)),
		'succeeded|2', 'one that hangs up is tried again');
};

subtest 'a slow server' => sub {
	my $held = post('slow', "timeout => '1 h'", { is_held => 1 });

	$receiver->await_requests('slow', 1);
	is($node->outcome(post('quick')), 'succeeded|1', 'other requests go ahead');
	$node->define('command', '', "notify => 'valves'");
	my $command = $node->issue('command');
	is($node->claim('valves'), $command, 'so do commands, and deal.sync');
	is($node->action($held, 'status'), 'delivered', 'while it is under way');
	$receiver->release('slow');
	is($node->outcome($held), 'succeeded|1', 'its answer counts in the end');
};

subtest 'a time-out' => sub {
	my $id =
	  post('silent', "timeout => '300 ms', retries => 1", { is_held => 1 });

	is($node->outcome($id), 'failed|2', 'it is tried again, and fails');
	like($node->audited($id, 'failed', "data ->> 'error'"),
		qr/time/i, 'the audit log says why');
};

$receiver->stop;
$node->stop;
done_testing();
