# Random SQL expressions.  Their text serves in a rule and in its oracle alike.
#
# Columns are given as lists of { sql, type }.  A function returns the empty
# list when it finds no columns of the types that it needs.
package Deal::Generator::Expression;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

use Deal::Chance qw(chance pick pick_entry);
use Deal::Generator::Types
  qw(comparable is_number random_literal transformed);

our @EXPORT_OK = qw(random_condition random_key random_relation
  random_subquery random_aggregate random_having);

my @INEQUALITIES = qw(< <= > >= <>);

sub _operator
{
	return pick('=', @INEQUALITIES);
}

# The form that an engine is likely to evaluate or index by itself.
sub _comparison
{
	my ($column) = @_;
	my @sides = ($column->{sql}, random_literal($column->{type}));

	@sides = reverse @sides if chance(0.2);
	return join ' ', $sides[0], _operator(), $sides[1];
}

sub _with_literals
{
	my ($format, $column) = @_;

	return $format =~ s/COLUMN/$column->{sql}/r =~
	  s/LITERAL/random_literal($column->{type})/ger;
}

sub _with_comparisons
{
	my ($format, $columns) = @_;

	return $format =~ s/TEST/_comparison(pick(@$columns))/ger;
}

my @COLUMN_TESTS = (
	'COLUMN IS NULL',
	'COLUMN IS NOT NULL',
	'COLUMN IN (LITERAL, LITERAL)',
	'COLUMN NOT IN (LITERAL, LITERAL)',
	'COLUMN BETWEEN SYMMETRIC LITERAL AND LITERAL',
	'COLUMN IS DISTINCT FROM LITERAL');

my @COMPOUND_TESTS = (
	'(TEST OR TEST)',
	'NOT (TEST AND TEST)',
	'(TEST) IS NOT TRUE',
	'CASE WHEN TEST THEN TEST ELSE TEST END');

sub random_condition
{
	my ($columns) = @_;

	return _comparison(pick(@$columns)) if chance(0.5);
	return _comparison(transformed(pick(@$columns))) if chance(0.25);
	return _with_literals(pick(@COLUMN_TESTS), pick(@$columns)) if chance(0.5);
	return _with_comparisons(pick(@COMPOUND_TESTS), $columns);
}

# One comparable column from each list, mostly of the same type.
sub _comparable_pair
{
	my ($these, $those) = @_;
	my $this = pick(@$these);
	my @partners = grep { comparable($_->{type}, $this->{type}) } @$those;
	my @twins = grep { $_->{type} eq $this->{type} } @partners;

	return if !@partners;
	return ($this, pick(@twins && chance(0.7) ? @twins : @partners));
}

sub _related_by
{
	my ($operator, $these, $those) = @_;
	my @sides = _comparable_pair($these, $those) or return;

	@sides = map { chance(0.15) ? transformed($_) : $_ } @sides;
	@sides = reverse @sides if chance(0.3);
	return "$sides[0]{sql} $operator $sides[1]{sql}";
}

# An equality between the two lists, of columns or of expressions.
sub random_key
{
	my ($these, $those) = @_;

	return _related_by('=', $these, $those);
}

# A condition on both lists that cannot serve as a hash key.
sub random_relation
{
	my ($these, $those) = @_;

	return _related_by(pick(@INEQUALITIES, 'IS NOT DISTINCT FROM'),
		$these, $those)
	  if chance(0.7);
	return random_condition([ @$these, @$those ]) if chance(0.5);

	my $key = random_key($these, $those) or return;
	return "($key OR " . random_condition($those) . ')';
}

my @SUBQUERIES = (
	'EXISTS (SELECT FROM site WHERE %s)',
	'NOT EXISTS (SELECT FROM site WHERE %s)',
	'(SELECT count(*) FROM site WHERE %s) < 2',
	'1 IN (SELECT small FROM site WHERE %s)');

sub random_subquery
{
	my ($site_columns, $outer_columns) = @_;
	my $key = random_key($site_columns, $outer_columns) or return;

	return sprintf pick(@SUBQUERIES), $key;
}

sub _numbers
{
	my ($columns) = @_;

	return grep { is_number($_->{type}) } @$columns;
}

my %SUM_TYPES = (int => 'bigint', bigint => 'numeric');

# Each takes the COLLECT label, one of its columns, and the columns of the
# rest of the match, and returns { sql, type }.  A result that is not exact
# is marked so, since adding such values up would depend on their order.
my %AGGREGATES = (
	count_events => sub {
		my ($label) = @_;
		return { sql => "count($label)", type => 'bigint' };
	},
	count_values => sub {
		my (undef, $column) = @_;
		my $distinct = pick('', 'DISTINCT ');
		return { sql => "count($distinct$column->{sql})", type => 'bigint' };
	},
	extreme => sub {
		my (undef, $column) = @_;
		my $function = pick(qw(min max));
		return { sql => "$function($column->{sql})", type => $column->{type} };
	},
	sum => sub {
		my (undef, $column) = @_;
		my $type = $column->{type};
		return if !is_number($type);
		return {
			sql => "sum($column->{sql})",
			type => $SUM_TYPES{$type} // $type
		};
	},
	avg => sub {
		my (undef, $column) = @_;
		return if !is_number($column->{type});
		return { sql => "avg($column->{sql})", type => 'float8', inexact => 1 };
	},
	sum_of_differences => sub {
		my (undef, $column, $outer_columns) = @_;
		my @bases = _numbers($outer_columns);
		return if !@bases || !is_number($column->{type});
		return {
			sql => "sum($column->{sql} - " . pick(@bases)->{sql} . ')',
			type => 'float8',
			inexact => 1
		};
	},
	string_agg => sub {
		my ($label, $column) = @_;
		my $text = "left($column->{sql}::text, 1)";
		my $order = pick("$label.at, ", "$label.since DESC, ", '') . $text;

		# Numbers that are equal, such as 0 and -0, may print differently.
		return if is_number($column->{type});
		return {
			sql => "string_agg($text, ',' ORDER BY $order)",
			type => 'text'
		};
	},);

sub random_aggregate
{
	my ($label, $columns, $outer_columns) = @_;
	my $aggregate;

	until ($aggregate)
	{
		my $column = pick(@$columns);
		$column = transformed($column) if chance(0.15);
		$aggregate =
		  pick_entry(\%AGGREGATES)->($label, $column, $outer_columns);
	}
	$aggregate->{sql} .= ' FILTER (WHERE ' . random_condition($columns) . ')'
	  if chance(0.2);
	return $aggregate;
}

sub random_having
{
	my ($label, $columns, $outer_columns) = @_;
	my @aggregate = random_aggregate($label, $columns, $outer_columns);

	return "count($label) " . _operator() . ' ' . pick(0, 1, 2, 3)
	  if chance(0.3);
	return random_condition(\@aggregate) if chance(0.7);
	return _related_by(_operator(), \@aggregate, $outer_columns)
	  // random_condition(\@aggregate);
}

1;
