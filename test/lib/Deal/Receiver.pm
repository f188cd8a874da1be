# A web server on loopback that answers as a test tells it to, and keeps the
# requests.  It is a process of its own, and shares a folder with the test.
package Deal::Receiver;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use IO::Socket::INET;
use IPC::Run;
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Storable    qw(retrieve store);
use Time::HiRes qw(sleep time);

# The port is held from now on, but refuses connections until start().
# Options: certificate (a PEM file with its key, for TLS).
sub new
{
	my ($class, %options) = @_;
	my $holder =
	  IO::Socket::INET->new(LocalAddr => '127.0.0.1', Proto => 'tcp')
	  or croak "no port: $@";

	$holder->sockopt(SO_REUSEADDR, 1);
	return bless {
		%options,
		holder => $holder,
		folder => PostgreSQL::Test::Utils::tempdir()
	}, $class;
}

sub port
{
	my ($self) = @_;

	return $self->{holder}->sockport;
}

# The server ends at any input, or at the end of it, so it never outlives the test.
sub start
{
	my ($self) = @_;
	my $output = '';
	my @command = (
		$^X, '-Itest/lib', '-MDeal::Receiver::Daemon',
		'-e' => 'Deal::Receiver::Daemon::run(@ARGV)',
		$self->{folder}, $self->port, $self->{certificate} // ());

	$self->{input} = '';
	$self->{daemon} = IPC::Run::start(\@command, \$self->{input}, \$output);
	$self->{daemon}->pump until $output =~ /listening/;
	return $self;
}

sub stop
{
	my ($self) = @_;

	# Closing the pipe is not enough, since a restarted node has inherited it.
	$self->{input} = "stop\n";
	delete($self->{daemon})->finish;
	return;
}

# The URL of an endpoint that gives these answers in turn, and the last one from
# then on.  An answer is a status, or a hash of: status (200), headers, body,
# is_held (until release()), hangs_up.
sub url
{
	my ($self, $endpoint, @answers) = @_;

	store([ map { ref ? $_ : { status => $_ } } @answers ],
		"$self->{folder}/$endpoint.answers")
	  if @answers;
	return sprintf '%s://127.0.0.1:%d/%s',
	  $self->{certificate} ? 'https' : 'http', $self->port, $endpoint;
}

sub release
{
	my ($self, $endpoint) = @_;

	append_to_file("$self->{folder}/$endpoint.released", '');
	return;
}

# In order of arrival, as hashes of: at, method, headers (in lower case), body.
sub requests
{
	my ($self, $endpoint) = @_;
	my @requests = map { retrieve($_) }
	  sort glob "$self->{folder}/$endpoint.*.request";

	return @requests;
}

sub messages
{
	my ($self, $endpoint) = @_;

	return map { decode_json($_->{body}) } $self->requests($endpoint);
}

sub await_requests
{
	my ($self, $endpoint, $count) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	while ($self->requests($endpoint) < $count)
	{
		croak "$endpoint did not get $count requests" if time > $deadline;
		sleep 0.02;
	}
	return;
}

1;
