# A certificate authority that lasts for one test.
package Deal::Authority;

use strict;
use warnings FATAL => 'all';

use IO::Socket::SSL::Utils;
use PostgreSQL::Test::Utils;

sub new
{
	my ($class, $name) = @_;
	my @identity = CERT_create(CA => 1, subject => { commonName => $name });
	my $self = bless {
		identity => \@identity,
		folder => PostgreSQL::Test::Utils::tempdir()
	}, $class;

	PEM_cert2file($identity[0], $self->file);
	return $self;
}

# What a client needs in order to trust it.
sub file
{
	my ($self) = @_;

	return "$self->{folder}/authority.pem";
}

# A PEM file with a server's certificate and key.  $type is IP or DNS.
sub certify
{
	my ($self, $type, $name, %options) = @_;
	my $file = "$self->{folder}/" . ++$self->{issued} . '.pem';
	my ($certificate, $key) = CERT_create(
		issuer => $self->{identity},
		purpose => 'server',
		subject => { commonName => $name },
		subjectAltNames => [ [ $type, $name ] ],
		%options);

	append_to_file($file, PEM_cert2string($certificate) . PEM_key2string($key));
	return $file;
}

1;
