# Whom a url action trusts, where it may point, and what it keeps to itself.
# Every URL here, refused or not, leads to a server or file of this test.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;

use Deal::ActionNode;
use Deal::Authority;
use Deal::Receiver;

my $node = Deal::ActionNode->launch('main');
my $receiver = Deal::Receiver->new->start;
my $port = $receiver->port;
my $here = "127.0.0.1:$port";

$node->add_roles(qw(alice bob));

# A restart, because nothing tells when every worker has seen a reload.
sub configure
{
	my ($setting, $value) = @_;

	$node->append_conf('postgresql.conf', "$setting = '$value'");
	$node->stop;
	$node->start;
	return;
}

sub definition_gives
{
	my ($options, $role) = @_;

	return $node->sqlstate_of(
		"BEGIN; SELECT deal.create_action('trial', '', $options); ROLLBACK",
		$role);
}

# The status, the number of requests that got through, and the error.
sub post_over_tls
{
	my ($name, $certificate) = @_;
	my $server = Deal::Receiver->new(certificate => $certificate)->start;

	$node->define($name, '', sprintf "url => '%s', retries => 0",
		$server->url($name));
	my $id = $node->issue($name);
	my $status = $node->outcome($id, 'status');

	$server->stop;
	return join '|', $status, scalar $server->requests($name),
	  $node->action($id, 'error');
}

subtest 'TLS' => sub {
	my $ours = Deal::Authority->new('ours');
	my $good = $ours->certify(IP => '127.0.0.1');
	my %bad = (
		other_authority =>
		  Deal::Authority->new('theirs')->certify(IP => '127.0.0.1'),
		other_name => $ours->certify(DNS => 'other.invalid'),
		out_of_date => $ours->certify(
			IP => '127.0.0.1',
			not_before => time - 7200,
			not_after => time - 3600));
	my $refused = qr/^failed\|0\|.*certificate/i;

	like(post_over_tls('unknown', $good), $refused, 'an unknown authority');
	configure('deal.ca_file', $ours->file);
	is(post_over_tls('known', $good), 'succeeded|1|', 'one in deal.ca_file');
	like(post_over_tls($_, $bad{$_}), $refused, $_) for sort keys %bad;
};

subtest 'only HTTP is spoken' => sub {
	is(definition_gives("url => '$_'"), '22023', "'$_' is refused")
	  for '', $here, "ftp://$here/", "gopher://$here/", 'http://',
	  "http://$here/a b", 'file://' . $node->logfile;
	is(definition_gives("url => E'http://$here/\\r\\nX-Extra: 1'"),
		'22023', 'so is a line break');
};

subtest 'a header cannot bring in another' => sub {
	my @refused = (
		'{"X-A": "1\r\nX-B: 2"}', '{"X-A": "1\nX-B: 2"}',
		'{"X-A": "1\r"}', '{"X-A: 1\r\nX-B": "2"}',
		'{"X-A: 1": "2"}', '{"X A": "1"}',
		'{"X-A\n": "1"}', '{"": "1"}',
		'{"X-A": {"b": 1}}', '{"X-A": null}',
		'["X-A: 1"]', '{"Content-Length": "0"}',
		'{"transfer-encoding": "chunked"}', '{"Idempotency-Key": "1"}',
		'{"Webhook-Signature": "v1,"}');

	is(definition_gives("url => 'http://$here/', headers => '$_'"),
		'22023', "$_ is refused")
	  for @refused;
};

subtest 'deal.allowed_urls' => sub {
	my $shorter_port = substr $port, 0, -1;
	my @allowed = map { "http://$here/$_" } 'hooks/', 'hooks/a?b=1', 'api',
	  'api/a', 'api?a=1';
	my @near_misses = (
		"http://localhost:$port/", "http://local\@$here/",
		"http://local:80\@$here/", "http://user\@$here/hooks/",
		"https://$here/hooks/",
		map { "http://$here/$_" } '', 'hooks', 'apiary', 'other?/hooks/',
		'hooks/../other', 'hooks/..', 'hooks/%2e%2E/other', 'hooks/.%2e/other',
		'hooks/..%2fother', 'hooks/..\other');

	is(definition_gives("url => '$allowed[0]'", 'alice'),
		'42501', 'nothing is allowed by default');
	isnt($node->sqlstate_of("SET deal.allowed_urls = 'http://$here/'", 'alice'),
		'', 'a user cannot change that');

	configure('deal.allowed_urls',
		"http://$here/hooks/, http://$here/api,,http://local,"
		  . "http://127.0.0.1:$shorter_port");
	is(definition_gives("url => '$_'", 'alice'), '', "$_ is allowed")
	  for @allowed;
	like(definition_gives("url => '$_'", 'alice'),
		qr/^(?:42501|22023)$/, "$_ is refused")
	  for @near_misses;
	is(scalar $receiver->requests('*'), 0, 'no request has been made');

	$node->define('listed', '', "url => 'http://$here/api'", 'alice');
	is($node->outcome($node->issue('listed')), 'succeeded|1', 'one is made');
	is( $node->sqlstate_of(
			"SELECT deal.create_action('listed', '', "
			  . "url => 'http://$here/other', replace => true)",
			'alice'),
		'42501',
		'a replacement is checked too');
};

# All that the schema deal shows to a superuser, and the source of all functions.
sub everything_shown
{
	my $views = $node->sql("SELECT oid::regclass FROM pg_class WHERE "
		  . "relnamespace = 'deal'::regnamespace AND relkind = 'v'");

	return join "\n",
	  map { $node->sql("SELECT shown::text FROM $_ AS shown") }
	  split(/\n/, $views),
	  '(SELECT w.* FROM deal.audit a, deal.why(a.id) w)',
	  '(SELECT prosrc, obj_description(oid) FROM pg_proc WHERE oid > 16383)';
}

subtest 'secrets and headers stay hidden' => sub {
	my $hidden = q{secret => 'hush1', headers => '{"Authorization": "hush2"}'};
	my $url = $receiver->url('api', 401);

	$node->define('guarded', '', "url => '$url', $hidden", 'alice');
	is($node->outcome($node->issue('guarded')), 'failed|1', 'a request fails');
	is(($receiver->requests('api'))[-1]{headers}{authorization},
		'hush2', 'the receiver got the header');
	$node->define('guarded', '',
		"url => '$url', secret => 'hush3', replace => true", 'alice');
	unlike(everything_shown(), qr/hush/, 'no view has them');
	unlike(slurp_file($node->logfile), qr/hush/, 'nor has the server log');
	is($node->sqlstate_of('TABLE deal_private.action_type', $_),
		'42501', "$_ cannot read the catalog")
	  for qw(alice bob);

	for my $options (
		"$hidden, retries => -1",
		"secret => 'whsec_hush!'",
		q{headers => '{"Authorization": "hush\n"}'},
		q{headers => '["hush"]'})
	{
		like(
			$node->error_of(
				"SELECT deal.create_action('bad', '', url => '$url', $options)"),
			qr/\A22023(?!.*hush)/s,
			"the refusal of $options does not repeat it");
	}
};

$receiver->stop;
$node->stop;
done_testing();
