# Issuing, cancelling, retrying, approving and rejecting: who may, when, and what
# the audit log says of who and why.
use strict;
use warnings FATAL => 'all';

use Test::More;

use Deal::ActionNode;

my $node = Deal::ActionNode->launch('main', clock => 'data');

$node->add_roles(qw(owner issuer chief deputy valve stranger));
$node->advance_to('2030-01-01');
$node->define('shut', 'area int',
	"notify => 'valves', actuator => 'valve', retries => 0", 'owner');
$node->define('flood', 'area int',
	"notify => 'valves', approver => 'chief', retries => 0", 'owner');
$node->sql('GRANT chief TO deputy; '
	  . 'GRANT EXECUTE ON FUNCTION deal_action_shut, deal_action_flood TO issuer'
);

sub issue
{
	my ($name, $due_at) = @_;
	my $id = $node->sql_as('issuer',
		    qq{SELECT deal.issue('$name', '{"area": 7}', }
		  . ($due_at ? "'$due_at'" : 'NULL')
		  . ", 'drill')");

	$node->sync;
	return $id;
}

sub act
{
	my ($role, $verb, $id, $reason) = @_;

	$node->sql_as($role, "SELECT deal.$verb($id, '$reason')");
	$node->sync;
	return $node->action($id, 'status');
}

sub who_and_why
{
	my ($id, $kind) = @_;

	return $node->audited($id, $kind, "actor, data ->> 'reason'");
}

sub denied_ok
{
	my ($verb, $id, @roles) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($node->sqlstate_of("SELECT deal.$verb($id)", $_),
		'42501', "$_ may not $verb")
	  for @roles;
	return;
}

sub too_late_ok
{
	my ($id, @verbs) = @_;
	my $status = $node->action($id, 'status');
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($node->sqlstate_of("SELECT deal.$_($id)"),
		'55000', "nobody can $_ what is $status")
	  for @verbs;
	return;
}

subtest 'issue' => sub {
	my $id = issue('shut');

	is($node->action($id, 'action, args, status, due_at, rule, run_id'),
		'shut|{"area": 7}|pending|2030-01-01 00:00:00+00||', 'it is due now');
	is($node->audited($id, 'issued', 'actor, data'),
		'issuer|{"area": 7}', 'who and what');
	is(who_and_why($id, 'scheduled'), 'issuer|drill', 'who and why');
	is($node->sql_as('issuer', 'SELECT id FROM deal.actions'),
		$id, 'the issuer sees it');
	is($node->claim('valves'), $id, 'it is delivered');
	is($node->sqlstate_of(q{SELECT deal.issue('shut', '{"area": 7}')}, $_),
		'42501', "$_ may not issue")
	  for qw(valve stranger);
};

subtest 'issue for later, or not at all' => sub {
	my $id = issue('shut', '2030-01-01 00:01');

	$node->sql('BEGIN');
	$node->issue('shut', area => 8);
	$node->sql('ROLLBACK');
	$node->advance_to('2030-01-01 00:00:59');
	is($node->claim('valves'), '', 'nothing is early, or rolled back');
	$node->advance_to('2030-01-01 00:01');
	is($node->claim('valves'), $id, 'it falls due on time');
};

subtest 'cancel' => sub {
	my ($pending, $scheduled) = (issue('shut'), issue('shut', '2030-01-02'));

	denied_ok('cancel', $pending, qw(valve stranger));
	is(act('issuer', 'cancel', $pending, 'oops'), 'cancelled', 'by its issuer');
	is(act('owner', 'cancel', $scheduled, 'no'), 'cancelled', 'by its owner');
	is(who_and_why($pending, 'cancelled'), 'issuer|oops', 'who and why');
	$node->advance_to('2030-01-02');
	is($node->claim('valves'), '', 'neither is delivered');
	too_late_ok($pending, 'cancel');

	my $out = issue('shut');
	$node->claim('valves');
	too_late_ok($out, qw(cancel retry));
	$node->sql("SELECT deal.ack($out)");
	too_late_ok($out, qw(cancel retry approve reject));
};

subtest 'retry' => sub {
	my $id = issue('shut');

	too_late_ok($id, 'retry');
	$node->claim('valves');
	is(act('valve', 'fail', $id, 'jammed'), 'failed', 'an action fails');
	denied_ok('retry', $id, qw(valve stranger));
	is(act('issuer', 'retry', $id, 'oiled'), 'pending', 'it starts again');
	is(who_and_why($id, 'retried'), 'issuer|oiled', 'who and why');
	is($node->claim('valves'), $id, 'under the same id');
	$node->sql("SELECT deal.ack($id)");
	is($node->action($id, 'status, error'), 'succeeded|', 'and succeeds');
};

subtest 'retry gives an expired action its time again' => sub {
	my $id = issue('shut');

	$node->advance_to('2030-01-03');
	is($node->action($id, 'status'), 'expired', 'it has expired');
	is(act('owner', 'retry', $id, 'still needed'), 'pending', 'it is back');
	is($node->claim('valves'), $id, 'and delivered');
};

subtest 'approve' => sub {
	my $id = issue('flood');

	is($node->action($id, 'status'), 'proposed', 'it is only proposed');
	is($node->claim('valves'), '', 'it cannot be claimed');
	is($node->sqlstate_of("SELECT deal.ack($id)"), '55000', 'or acked');
	is($node->sql_as('chief', 'SELECT id FROM deal.actions'),
		$id, 'the approver sees it');
	denied_ok('approve', $id, qw(owner issuer stranger));
	is(act('deputy', 'approve', $id, 'evacuated'),
		'pending', 'a member of the role approves');
	is(who_and_why($id, 'approved'), 'deputy|evacuated', 'who and why');
	too_late_ok($id, qw(approve reject));
	is($node->claim('valves'), $id, 'it is delivered');

	act('owner', 'fail', $id, 'no pressure');
	is(act('owner', 'retry', $id, 'pump on'),
		'pending', 'the approval outlasts a failure');
	$node->claim('valves');
};

subtest 'approval does not make an action early, or fresh' => sub {
	my ($early, $stale) = (issue('flood', '2030-01-04'), issue('flood'));

	is(act('chief', 'approve', $early, 'fine'), 'scheduled', 'one waits');
	$node->advance_to('2030-01-04');
	is($node->action($stale, 'status'), 'expired', 'one is left too long');
	too_late_ok($stale, 'approve');
	is($node->claim('valves'), $early, 'only the first is delivered');
};

subtest 'reject' => sub {
	my $id = issue('flood');

	denied_ok('reject', $id, qw(owner issuer stranger));
	is(act('chief', 'reject', $id, 'people inside'), 'rejected', 'it ends');
	is(who_and_why($id, 'rejected'), 'chief|people inside', 'who and why');
	too_late_ok($id, qw(approve reject cancel));
	is(act('issuer', 'retry', $id, 'please'),
		'proposed', 'a retry does not get round the approver');
	is(act('issuer', 'cancel', $id, 'never mind'), 'cancelled', 'withdrawn');
	is(act('issuer', 'retry', $id, 'after all'),
		'proposed', 'nor does cancelling first');
	is($node->claim('valves'), '', 'it was never delivered');
};

subtest 'an id that does not exist' => sub {
	is($node->sqlstate_of("SELECT deal.$_(999999)"), '42704', $_)
	  for qw(cancel retry approve reject ack);
};

$node->stop;
done_testing();
