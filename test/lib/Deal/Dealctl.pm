# A test server with actions for dealctl to work on.  The PG* variables name it.
package Deal::Dealctl;

use strict;
use warnings FATAL => 'all';

use parent 'Deal::Node';

use Exporter qw(import);
use Test::More;

use Deal::Process;

our @EXPORT_OK = qw(dealctl finished refused_ok);

sub dealctl
{
	my (@arguments) = @_;
	my $options = ref $arguments[-1] ? pop @arguments : {};

	return Deal::Process->start([ 'dealctl', @arguments ], %$options);
}

sub finished
{
	my (@arguments) = @_;
	my $process = dealctl(@arguments);

	$process->status;
	return $process;
}

sub refused_ok
{
	my ($arguments, $status, $message, $name) = @_;
	my $process = dealctl(@$arguments);
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($process->status, $status, "$name: the exit status");
	return like($process->stderr, $message, "$name: the message");
}

sub launch
{
	my ($class, @arguments) = @_;
	my $self = $class->SUPER::launch(@arguments);

	## no critic (RequireLocalizedPunctuationVars)
	@ENV{qw(PGHOST PGPORT PGDATABASE)} = ($self->host, $self->port, 'postgres');
	## use critic
	return $self;
}

# An action with one parameter, "note", on a channel of its own name.
sub define
{
	my ($self, $name, @options) = @_;
	my $options = join ', ', "notify => '$name'", @options;

	$self->sql("SELECT deal.create_action('$name', 'note text', $options)");
	return;
}

# The note is an SQL expression.  Returns the id.
sub issue
{
	my ($self, $name, $note) = @_;

	$note //= q{'hello'};
	my $id =
	  $self->sql("SELECT deal.issue('$name', jsonb_build_object('note', $note))");
	$self->sql('SELECT deal.sync()');
	return $id;
}

# Columns of deal.actions, as psql prints them.
sub action
{
	my ($self, $id, $columns) = @_;

	return $self->sql("SELECT $columns FROM deal.actions WHERE id = $id");
}

sub await_status
{
	my ($self, $id, $status) = @_;

	return $self->wait_for_answer(
		"SELECT 1 FROM deal.actions WHERE id = $id AND status = '$status'");
}

# Waits until a process is idle after such a statement.  Returns its backend's pid.
sub await_statement
{
	my ($self, $process, $fragment) = @_;
	my $name = $process->application_name;

	return $self->wait_for_answer(<<"SQL");
SELECT pid FROM pg_stat_activity
WHERE application_name = '$name' AND state = 'idle' AND strpos(query, '$fragment') > 0
SQL
}

sub await_listener
{
	my ($self, $listener) = @_;

	return $self->await_statement($listener, 'deal.claim(');
}

1;
