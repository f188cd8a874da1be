# Writes a generated rule in deal's language.
package Deal::RuleText;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT_OK = qw(rule_text);

# The keyword and its items, or nothing if there are none.
sub _clause
{
	my ($keyword, $separator, @items) = @_;

	return @items ? "$keyword " . join($separator, @items) : ();
}

sub _interval
{
	my ($keyword, $interval) = @_;

	return $interval ? "$keyword '$interval'" : ();
}

sub _window
{
	my ($window) = @_;

	return if !$window;
	return (
		_clause(
			$window->{name}, ' AND ',
			map { $_->{label} } @{ $window->{anchors} }),
		_interval('WITHIN', $window->{within}));
}

sub _atom
{
	my ($atom) = @_;
	my $table = $atom->{source}{name};
	my $filter = join ' AND ', @{ $atom->{filter} };

	return "$atom->{label}: (SELECT * FROM $table WHERE $filter)"
	  if $atom->{kind} eq 'lookup';
	return join ' ', ($atom->{kind} eq 'positive' ? () : $atom->{kind}),
	  ($atom->{is_anonymous} ? () : "$atom->{label}:"),
	  ($filter eq '' ? $table : "$table($filter)"),
	  _window($atom->{window});
}

sub _once_per
{
	my ($once_per) = @_;

	return if !$once_per;

	my $keys = join ', ', map { $_->{sql} } @{ $once_per->{keys} };
	return "ONCE PER ($keys) COOLDOWN '$once_per->{cooldown}'";
}

sub rule_text
{
	my ($rule) = @_;
	my $outputs = join ', ',
	  map { "$_->{name} := $_->{sql}" } @{ $rule->{outputs} };

	return join "\n", "DETECT $rule->{name}($outputs)",
	  _clause('ON', ",\n   ", map { _atom($_) } @{ $rule->{atoms} }),
	  _interval('ALL WITHIN', $rule->{all_within}),
	  _clause('WHERE', ' AND ', @{ $rule->{where} }),
	  _clause('HAVING', ' AND ', map { $_->{sql} } @{ $rule->{having} }),
	  _once_per($rule->{once_per});
}

1;
