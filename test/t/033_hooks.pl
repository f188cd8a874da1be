# Actions that call a function or procedure: what they get, whom they run as,
# and what becomes of those that misbehave.
use strict;
use warnings FATAL => 'all';

use Test::More;

use Deal::ActionNode;

my $node = Deal::ActionNode->launch('main');

$node->add_roles('alice');
$node->sql(<<'SQL');
CREATE TABLE effect (hook text, who text DEFAULT current_user);
GRANT ALL ON effect TO alice;
CREATE TABLE forbidden (n int);
SQL

# Defines a function of alice's that leaves an effect and then runs the body.
sub define_hook
{
	my ($name, $body, $options) = @_;

	$node->sql_as('alice', <<"SQL");
CREATE FUNCTION $name() RETURNS text LANGUAGE plpgsql AS \$\$
BEGIN
  INSERT INTO public.effect VALUES ('$name');
  $body;
  RETURN 'done';
END \$\$
SQL
	$node->define($name, '',
		"function => 'public.$name', " . ($options // 'retries => 0'), 'alice');
	return;
}

sub call_hook
{
	my ($name, @definition) = @_;

	define_hook($name, @definition);
	return $node->issue($name);
}

sub effects_of
{
	my ($name) = @_;

	return $node->sql("SELECT count(*) FROM effect WHERE hook = '$name'");
}

sub fails_ok
{
	my ($id, $attempts, $error) = @_;
	my $name = $node->action($id, 'action');
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($node->outcome($id), "failed|$attempts", "$name fails");
	like($node->action($id, 'error'), $error, "$name has a clear error");
	like($node->audited($id, 'failed', "data ->> 'error'"),
		$error, "$name is audited");
	is(effects_of($name), 0, "$name leaves no effect");
	return;
}

define_hook('healthy', 'NULL');

sub others_go_ahead_ok
{
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is($node->outcome($node->issue('healthy')),
		'succeeded|1', 'another hook succeeds at its first attempt');
}

subtest 'arguments and results' => sub {
	$node->sql(<<'SQL');
CREATE FUNCTION echo(a int, b text, c numeric[], d interval, e jsonb) RETURNS text
RETURN format('%s %L %s %s %s', a, b, c, d, e);
CREATE FUNCTION doubled(n int) RETURNS int RETURN 2 * n;
CREATE FUNCTION doubled(n text) RETURNS text RETURN n || n;
CREATE FUNCTION document(n int) RETURNS jsonb RETURN jsonb_build_object('n', n);
CREATE FUNCTION pair(n int, OUT low int, OUT high int) LANGUAGE sql AS 'SELECT n, n + 1';
CREATE FUNCTION nothing(n int) RETURNS void LANGUAGE plpgsql AS 'BEGIN END';
CREATE FUNCTION unknown(n int) RETURNS int RETURN NULL::int;
CREATE PROCEDURE proceed(n int) LANGUAGE sql AS $$INSERT INTO public.effect VALUES (n)$$;
SQL
	my %results = (
		doubled => 8,
		document => '{"n": 4}',
		pair => '{"low": 4, "high": 5}',
		map { $_ => '' } qw(nothing unknown proceed));

	for my $name (sort keys %results)
	{
		$node->define($name, 'n int', "function => 'public.$name'");
		is($node->outcome($node->issue($name, n => 4), 'status, result'),
			"succeeded|$results{$name}", $name);
	}
	is(effects_of(4), 1, 'the procedure took effect');

	$node->define('echo', 'z int, y text, x numeric[], w interval, v jsonb',
		"function => 'public.echo'");
	my %args = (z => 1, y => undef, x => [ 1.5, 2 ], w => '90 s', v => [7]);
	is( $node->outcome($node->issue('echo', %args), 'result'),
		'"1 NULL {1.5,2} 00:01:30 [7]"',
		'parameters are passed in order, with their types');
};

subtest 'deal.sync waits for hooks, and for what they set off' => sub {
	$node->sql(<<'SQL');
CREATE TABLE knock (at timestamptz DEFAULT clock_timestamp(), depth int);
CREATE FUNCTION knock_again(depth int) RETURNS void LANGUAGE sql
AS 'SELECT pg_sleep(0.2); INSERT INTO public.knock (depth) VALUES (depth + 1)';
SELECT deal.create_event('knock', 'at');
SELECT deal.create_action('knock_again', 'depth int', function => 'public.knock_again');
SELECT deal.create_rule('again', 'ON k: knock(depth < 3) DO knock_again(depth := k.depth);');
INSERT INTO knock (depth) VALUES (0);
SELECT deal.sync();
SQL
	is($node->sql('SELECT array_agg(depth ORDER BY depth) FROM knock'),
		'{0,1,2,3}', 'the whole chain has run');
};

subtest 'a hook runs as its owner, who need not log in' => sub {
	is($node->outcome(call_hook('whoami', 'NULL')), 'succeeded|1', 'it runs');
	is($node->sql("SELECT who FROM effect WHERE hook = 'whoami'"),
		'alice', 'as alice, though a superuser issued it');
	fails_ok(call_hook('trespass', 'INSERT INTO public.forbidden VALUES (1)'),
		1, qr/permission denied/);
};

subtest 'a hook cannot become anyone else' => sub {
	my $superuser = $node->sql('SELECT current_user');
	my %escapes = (
		reset_role => 'RESET ROLE',
		set_role => "SET ROLE \"$superuser\"",
		set_session => "SET SESSION AUTHORIZATION \"$superuser\"",
		reset_session => 'RESET SESSION AUTHORIZATION',
		set_by_function => "PERFORM set_config('role', 'none', false)",
		at_commit => 'INSERT INTO public.later VALUES (1)');

	$node->sql_as('alice', <<'SQL');
CREATE TABLE later (n int);
CREATE FUNCTION trespass_later() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN INSERT INTO public.forbidden VALUES (1); RETURN NULL; END$$;
CREATE CONSTRAINT TRIGGER later AFTER INSERT ON later INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION trespass_later()
SQL
	for my $name (sort keys %escapes)
	{
		my $then =
		  $name eq 'at_commit' ? '' : '; INSERT INTO public.forbidden VALUES (1)';

		fails_ok(call_hook($name, $escapes{$name} . $then),
			1, qr/permission denied|cannot (?:set|fire)/);
	}
	is($node->sql('SELECT count(*) FROM forbidden'), 0, 'nothing got through');
};

subtest 'a hook leaves nothing behind for the next' => sub {
	my $id = call_hook('litter',
		"SET work_mem = '77MB'; PERFORM pg_advisory_lock(99)");

	is($node->outcome($id), 'succeeded|1', 'one changes its session');
	is( $node->outcome(
			call_hook('look', "RETURN current_setting('work_mem')"), 'result'),
		'"4MB"',
		'its setting is gone');
	is($node->sql('SELECT pg_try_advisory_xact_lock(99)'), 't', 'and its lock');
};

subtest 'a hook that raises' => sub {
	fails_ok(call_hook('raises', "RAISE 'the valve is stuck'", 'retries => 1'),
		2, qr/the valve is stuck/);
	others_go_ahead_ok();

	$node->sql_as('alice', 'CREATE SEQUENCE tries');
	my $id = call_hook('recovers', "ASSERT nextval('public.tries') > 1",
		'retries => 1');
	is($node->outcome($id, 'status, attempts, error'),
		'succeeded|2|', 'a second attempt can succeed');
	is(effects_of('recovers'), 1, 'with one effect in all');
};

subtest 'a procedure that commits' => sub {
	$node->sql(<<'SQL');
CREATE PROCEDURE commits() LANGUAGE plpgsql AS
$$BEGIN INSERT INTO public.effect VALUES ('commits'); COMMIT; END$$
SQL
	$node->define('commits', '', "function => 'public.commits', retries => 0");
	fails_ok($node->issue('commits'), 1, qr/transaction/);
};

subtest 'a hook that sleeps past its timeout' => sub {
	my $id = call_hook('sleeps', 'PERFORM pg_sleep(3600)',
		"timeout => '300 ms', retries => 1");

	others_go_ahead_ok();
	fails_ok($id, 2, qr/time/);
};

subtest 'a hook that ends its own backend' => sub {
	my $detector = $node->detector_pid;

	define_hook('quits',
		'PERFORM public.end_backend(); PERFORM pg_sleep(3600)',
		"retries => 1, timeout => '2 s'");
	$node->sql('CREATE FUNCTION end_backend() RETURNS boolean SECURITY DEFINER '
		  . 'RETURN pg_terminate_backend(pg_backend_pid())');
	my $id = $node->issue('quits');
	others_go_ahead_ok();
	fails_ok($id, 2, qr/worker|terminat/);
	others_go_ahead_ok();
	is($node->detector_pid, $detector, 'the detector lives on');
};

subtest 'a hook that is stuck holds up no other' => sub {
	$node->sql('SELECT pg_advisory_lock(1)', 'gate');
	define_hook('stuck', 'PERFORM pg_advisory_xact_lock_shared(1)',
		"timeout => '1 h'");
	my @ids = map { $node->issue('stuck') } 1 .. 10;

	$node->await_action($ids[0], "status = 'delivered'");
	others_go_ahead_ok();
	is(effects_of('stuck'), 0, 'while ten are stuck');
	$node->sql('SELECT pg_advisory_unlock(1)', 'gate');
	is($node->outcome($_), 'succeeded|1', 'each then succeeds') for @ids;
	is(effects_of('stuck'), 10, 'once');
};

subtest 'a hook that waits for itself' => sub {
	fails_ok(call_hook('waits', 'PERFORM deal.sync()'), 1, qr/cannot wait/);
};

subtest 'a function is kept for its action, but its privilege is not' => sub {
	define_hook('needed', 'NULL');
	is($node->sqlstate_of('DROP FUNCTION needed'), '2BP01', 'it is not dropped');
	like($node->error_of('ALTER FUNCTION needed RENAME TO other'),
		qr/would break action/, 'nor renamed');
	$node->sql('REVOKE ALL ON FUNCTION needed FROM PUBLIC, alice');
	fails_ok($node->issue('needed'), 1, qr/permission denied/);
};

$node->stop;
done_testing();
