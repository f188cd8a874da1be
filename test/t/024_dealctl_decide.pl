# "dealctl pending", and the decisions on what it lists.
use strict;
use warnings FATAL => 'all';

use Test::More;

use Deal::Dealctl qw(dealctl finished refused_ok);

my $node = Deal::Dealctl->launch('main');

$node->sql(<<'SQL');
CREATE ROLE chief LOGIN;
CREATE ROLE clerk LOGIN;
GRANT USAGE ON SCHEMA deal TO chief, clerk;
GRANT EXECUTE ON FUNCTION deal.approve, deal.reject TO chief, clerk;
GRANT SELECT ON deal.actions, deal.proposals TO chief;
SQL
$node->define('flood', "approver => 'chief'");
$node->define('route');

sub decided_ok
{
	my (@arguments) = @_;
	my $process = dealctl(@arguments);
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($process->status, 0, "$arguments[0] succeeds") or diag $process->stderr;
	return $node->sql('SELECT deal.sync()');
}

# Who gave a reason about an action, and the reason.
sub reason_for
{
	my ($id) = @_;

	return $node->sql(<<"SQL");
SELECT actor, data ->> 'reason' FROM deal.audit
WHERE action_id = $id AND data ->> 'reason' IS NOT NULL
SQL
}

my $nothing = dealctl('pending');
is($nothing->status . $nothing->stdout, '0', 'nothing is pending at first');

subtest 'approvals' => sub {
	my @ids = map { $node->issue('flood', "'n$_'") } 0 .. 2;
	my $reason = q{it's "$1"; \ -- fine};
	my $listed = finished(qw(pending -U chief))->stdout;

	like($listed, qr/\Aid +action +status +due_at +attempts +rule +args\n/, 'a heading');
	like($listed, qr/^$ids[$_] +flood +proposed .* \{"note": "n$_"\}$/m, 'a proposal')
	  for 0 .. 2;

	refused_ok([ qw(approve -U clerk), $ids[0] ], 1, qr/error: /, 'not the approver');
	is($node->action($ids[0], 'status'), 'proposed', 'it is still proposed');

	decided_ok('approve', $ids[0], $reason, qw(-U chief));
	is($node->action($ids[0], 'status'), 'pending', 'an approved action goes ahead');
	is(reason_for($ids[0]), "chief|$reason", 'the reason is kept as it was given');

	decided_ok('reject', $ids[1], qw(--reason dry -U chief));
	is($node->action($ids[1], 'status'), 'rejected', 'a rejected one ends');
	is(reason_for($ids[1]), 'chief|dry', '--reason');

	decided_ok('reject', $ids[2], qw(-U chief));
	is_deeply([ finished('pending')->stdout =~ /^(\d+) +flood +(\w+)/mg ],
		[ $ids[0], 'pending' ], 'ended actions are not listed');

	refused_ok([ 'approve', $ids[1] ], 1, qr/rejected/, 'a second decision');
	refused_ok([qw(approve 999999)], 1, qr/does not exist/, 'an unknown id');
	refused_ok([ 'approve', "1\e" ], 1, qr/bigint: "1\\u001b"/, 'a malformed id');
};

$node->sql(<<'SQL');
CREATE TABLE way (name text, length int);
INSERT INTO way VALUES ('north', 30), (E'it''s \x1b[2J\n', 20), ('-1', 10);
CREATE TABLE smoke (at timestamptz DEFAULT clock_timestamp());
SELECT deal.create_event('smoke', time_column => 'at');
SELECT deal.create_rule('escape', $$
  ON s: smoke DO
  PROPOSE '1 h'
    OPTION w: (SELECT * FROM way) w.name COST w.length THEN route(note := w.name);
    ELSE route(note := 'none');
  END PROPOSE;
$$);
SQL

sub propose
{
	$node->sql('INSERT INTO smoke DEFAULT VALUES');
	return $node->wait_for_answer('SELECT DISTINCT id FROM deal.proposals');
}

sub last_route
{
	return $node->sql(<<'SQL');
SELECT args -> 'note' FROM deal.actions WHERE action = 'route' ORDER BY id DESC LIMIT 1
SQL
}

subtest 'choices' => sub {
	my $id = propose();
	my $listed = finished('pending')->stdout;

	like($listed, qr/^$id +"?PROPOSE"? +proposed .* escape /m, 'the proposal is listed');
	is_deeply(
		[ $listed =~ /^$id +(\d) +(\d+) +\S+ \S+ +(.*)$/mg ],
		[ 1, 10, '-1', 2, 20, q{it's \u001b[2J\n}, 3, 30, 'north' ],
		'with its options, cheapest first');
	unlike($listed, qr/[^\n -~]/, 'and no raw control character');

	refused_ok([ 'choose', $id, 'south' ], 1, qr/south/, 'an unknown option');
	decided_ok('choose', $id, "it's \e[2J\n", 'no smoke there');
	is(last_route(), q{"it's \u001b[2J\n"}, "the option's branch is taken");
	like(reason_for($id), qr/\|no smoke there$/, 'the reason is kept');

	decided_ok(qw(choose --reason short --), propose(), '-1');
	is(last_route(), '"-1"', 'an option that starts with a dash');

	decided_ok('reject', propose());
	is(last_route(), '"none"', 'a rejection declines them all');
};

$node->stop;
done_testing();
