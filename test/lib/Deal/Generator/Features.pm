# What the random rules must cover, so that the test notices when the
# generator stops making rules of some kind that match.
package Deal::Generator::Features;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use List::Util qw(any);

use Deal::Generator::Rule qw(atoms_of window_names);
use Deal::RuleText qw(rule_text);

our @EXPORT_OK = qw(unused_features);

my @EVENT_KINDS = qw(positive NOT COLLECT);

# Each function returns a feature's name, and a test for it on a rule.

sub _in_text
{
	my ($name, $pattern) = @_;

	return $name => sub { rule_text(shift) =~ $pattern };
}

sub _in_atom
{
	my ($kind, $name, $test) = @_;

	return "$kind atom $name" => sub {
		any { $test->($_) } atoms_of(shift, $kind);
	};
}

sub _window
{
	my ($kind, $name) = @_;

	return _in_atom($kind, $name,
		sub { $_->{window} && $_->{window}{name} eq $name });
}

sub _atom_count
{
	my ($kind, $count) = @_;

	return "$count $kind atoms" => sub { atoms_of(shift, $kind) == $count };
}

sub _depth
{
	my ($depth) = @_;

	return "a chain $depth deep" => sub { shift->{depth} == $depth };
}

sub _features_of_kind
{
	my ($kind) = @_;

	return (
		(map { _window($kind, $_) } window_names()),
		_in_atom($kind, 'on derived events', sub { $_->{source}{depth} }),
		_in_atom($kind, 'on intervals', sub { $_->{source}{since_column} }),
		_in_atom($kind, 'on partitions', sub { $_->{source}{partitioned} }));
}

sub _fed_by_lookup
{
	my ($kind) = @_;

	return "$kind atom fed by a lookup" => sub {
		my ($rule) = @_;
		my ($lookup) = atoms_of($rule, 'lookup') or return 0;

		return any { /\b$lookup->{label}\./ }
		  map { @{ $_->{filter} } } atoms_of($rule, $kind);
	};
}

my %FEATURES = (
	(map { _features_of_kind($_) } @EVENT_KINDS),
	(map { _fed_by_lookup($_) } qw(NOT COLLECT)),
	(map { _atom_count('positive', $_) } 1 .. 4),
	_atom_count('NOT', 2),
	(map { _depth($_) } 2, 3),
	(   map { _in_text($_, qr/\b\Q$_\E/) } 'ALL WITHIN',
		'HAVING', 'ONCE PER', 'EXISTS', 'FILTER', 'count(DISTINCT',
		map { "$_(" } qw(sum avg min max string_agg)));

sub unused_features
{
	my (@rules) = @_;

	return grep {
		my $is_used_by = $FEATURES{$_};
		!any { $is_used_by->($_) } @rules;
	} sort keys %FEATURES;
}

1;
