# Seeded choices.  Perl's rand() gives the same sequence on every platform.
package Deal::Chance;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT_OK = qw(test_seed between chance pick pick_entry shuffled some);

sub test_seed
{
	return $ENV{DEAL_SEED} // 1;
}

sub between
{
	my ($low, $high) = @_;

	return $low + int rand($high - $low + 1);
}

sub chance
{
	my ($probability) = @_;

	return rand() < $probability;
}

# Repeat a choice to make it likelier.
sub pick
{
	my (@choices) = @_;

	return $choices[ between(0, $#choices) ];
}

# A value of a hash, whose own order changes from run to run.
sub pick_entry
{
	my ($table) = @_;

	return $table->{ pick(sort keys %$table) };
}

sub shuffled
{
	my (@items) = @_;

	return map { splice @items, between(0, $#items), 1 } 1 .. @items;
}

# Calls a function a number of times that is picked from a list.
sub some
{
	my ($counts, $make) = @_;

	return map { $make->() } 1 .. pick(@$counts);
}

1;
