# The column types of the random test, and what can be done with each.
#
# Each has few values, so that keys collide, and the floats are sums of
# quarters, so that their totals do not depend on the order of addition.
package Deal::Generator::Types;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

use Deal::Chance qw(chance pick);

our @EXPORT_OK =
  qw(comparable is_number random_value random_literal transformed never_null);

my @ARITHMETIC = ('(%s + 1)', '(%s * 2)', 'abs(%s - 1)');

# Types of one family can be compared.  A transform keeps the type.
my %TYPES = (
	int => {
		family => 'number',
		values => [qw(0 1 2 3)],
		transforms => [ @ARITHMETIC, '(%s %% 2)' ]
	},
	bigint => {
		family => 'number',
		values => [qw(0 1 2 -1 4294967297)],    # the last is 1 in 32 bits
		transforms => [ @ARITHMETIC, '(%s / 2)' ]
	},
	numeric => {
		family => 'number',
		values => [qw(0 1 1.0 1.00 2 2.5 2.50 NaN)],
		transforms => [ @ARITHMETIC, 'floor(%s)' ]
	},
	float8 => {
		family => 'number',
		values => [qw(0 -0 0.25 1 1 2 2 2.5 NaN Infinity)],
		transforms => [ @ARITHMETIC, 'floor(%s)' ]
	},
	text => {
		family => 'text',

		# The last is too long for a one-byte length header.
		values => [ 'a', 'a', 'A', 'ab', '', 'b' x 130 ],
		transforms => [ 'lower(%s)', 'left(%s, 1)', q{(%s || 'b')} ]
	},
	grade => {
		family => 'grade',
		values => [qw(low mid high)],
		transforms => [q{greatest(%s, 'mid')}]
	},);

sub comparable
{
	my ($one, $other) = @_;

	return $TYPES{$one}{family} eq $TYPES{$other}{family};
}

sub is_number
{
	my ($type) = @_;

	return $TYPES{$type}{family} eq 'number';
}

# A value as COPY reads it, or undef for NULL.
sub random_value
{
	my ($type) = @_;

	return chance(0.1) ? undef : pick(@{ $TYPES{$type}{values} });
}

sub _literal
{
	my ($type, $value) = @_;

	return "'$value'" if !is_number($type);
	return $value =~ /\d/ ? $value : "'$value'::$type";
}

# A constant that can be compared with the type, at times of another type.
sub random_literal
{
	my ($type) = @_;

	$type = pick(grep { comparable($_, $type) } sort keys %TYPES)
	  if chance(0.2);
	return _literal($type, pick(@{ $TYPES{$type}{values} }));
}

# The next two turn a column, { sql, type }, into an expression of that type.

sub never_null
{
	my ($column) = @_;
	my $type = $column->{type};
	my $filler = _literal($type, $TYPES{$type}{values}[0]);

	return { sql => "coalesce($column->{sql}, $filler)", type => $type };
}

sub transformed
{
	my ($column) = @_;
	my $type = $column->{type};

	return never_null($column) if chance(0.2);
	return {
		sql => sprintf(pick(@{ $TYPES{$type}{transforms} }), $column->{sql}),
		type => $type
	};
}

1;
