# A test server, with the means to issue actions and to follow them.
package Deal::ActionNode;

use strict;
use warnings FATAL => 'all';

use parent 'Deal::Node';

use Carp     qw(croak);
use JSON::PP qw(encode_json);

my $OPEN = "('proposed', 'scheduled', 'pending', 'delivered')";

sub launch
{
	my ($class, @arguments) = @_;

	# Requests go straight to the tests' own servers.
	$ENV{no_proxy} = '*';    ## no critic (RequireLocalizedPunctuationVars)
	return $class->SUPER::launch(@arguments);
}

# The roles may call all of deal, so that only its own checks refuse them.
sub add_roles
{
	my ($self, @roles) = @_;

	$self->sql(<<"SQL") for @roles;
CREATE ROLE $_ NOLOGIN;
GRANT USAGE ON SCHEMA deal TO $_;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA deal TO $_;
GRANT SELECT ON ALL TABLES IN SCHEMA deal TO $_;
GRANT CREATE ON SCHEMA public TO $_;
SQL
	return;
}

sub sql_as
{
	my ($self, $role, $sql) = @_;

	return $self->sql("SET ROLE $role; $sql; RESET ROLE");
}

# "SQLSTATE: message" with its detail, hint and context; or nothing.
sub error_of
{
	my ($self, $sql, $role) = @_;
	my $as_role = $role ? "SET ROLE $role;" : '';
	my (undef, undef, $error) =
	  $self->psql('postgres', "\\set VERBOSITY verbose\n$as_role $sql");

	return $error =~ s/^.*?ERROR:\s+//r;
}

sub sqlstate_of
{
	my ($self, @arguments) = @_;

	return substr $self->error_of(@arguments), 0, 5;
}

# $options is SQL, as in "notify => 'valves', retries => 0".
sub define
{
	my ($self, $name, $parameters, $options, $role) = @_;

	$self->sql_as($role // 'NONE',
		"SELECT deal.create_action('$name', '$parameters', $options)");
	return;
}

sub issue
{
	my ($self, $name, %args) = @_;
	my $json = encode_json(\%args);

	return $self->sql("SELECT deal.issue('$name', \$json\$$json\$json\$)");
}

sub sync
{
	my ($self) = @_;

	$self->sql('SELECT deal.sync()');
	return;
}

# The ids that a claim gets, once all that is due has been let out.
sub claim
{
	my ($self, $channel, $max_count, $lease) = @_;

	$self->sync;
	return $self->sql(
		sprintf
		  "SELECT string_agg(id::text, ' ') FROM deal.claim('%s', %d, '%s')",
		$channel, $max_count // 100, $lease // '1 h');
}

sub action
{
	my ($self, $id, $columns) = @_;

	return $self->sql("SELECT $columns FROM deal.actions WHERE id = $id");
}

sub await_action
{
	my ($self, $id, $condition) = @_;

	$self->wait_for_answer(
		"SELECT 1 FROM deal.actions WHERE id = $id AND $condition");
	return;
}

# Waits for an action to end, and returns some of its columns.
sub outcome
{
	my ($self, $id, $columns) = @_;

	$self->await_action($id, "status NOT IN $OPEN");
	return $self->action($id, $columns // 'status, attempts');
}

sub await_all_ended
{
	my ($self) = @_;

	$self->sync;
	$self->wait_for_answer('SELECT 1 WHERE NOT EXISTS '
		  . "(SELECT FROM deal.actions WHERE status IN $OPEN)");
	return;
}

# An action's audit entries of one kind, a line each.
sub audited
{
	my ($self, $id, $kind, $columns) = @_;

	return $self->sql("SELECT $columns FROM deal.audit "
		  . "WHERE action_id = $id AND kind = '$kind' ORDER BY id");
}

# Listens in a session that is named after the channel.
sub listen_to
{
	my ($self, $channel) = @_;

	$self->sql("LISTEN $channel; LISTEN flush", $channel);
	return;
}

# What that session has heard since the last call, as { payload, pid }.
# Notifications keep their order, so one of its own brings in all the others.
sub heard_on
{
	my ($self, $channel) = @_;

	$self->sync;
	return map {
		/"$channel" with payload "(.*)" received .* PID (\d+)/
		  ? { payload => $1, pid => $2 }
		  : ()
	} split /\n/, $self->sql('NOTIFY flush', $channel);
}

# The next two take a backend_type, and need work that keeps such a worker there.
sub terminate_worker
{
	my ($self, $type) = @_;

	$self->wait_for_answer('SELECT pg_terminate_backend(pid) FROM '
		  . "(SELECT pid FROM pg_stat_activity WHERE backend_type = '$type' "
		  . 'LIMIT 1) AS worker');
	return;
}

sub kill_worker
{
	my ($self, $type) = @_;
	my $detector = $self->detector_pid;
	my $pid = $self->wait_for_answer(
		"SELECT min(pid) FROM pg_stat_activity WHERE backend_type = '$type'");

	$self->_close_sessions;
	kill 'KILL', $pid or croak "cannot kill $type, pid $pid: $!";
	$self->wait_for_answer(
		"SELECT pid FROM deal.status WHERE pid <> $detector");
	return;
}

1;
