# The benchmark's workloads give the counts and checksums of plain SQL, live
# and by replay.  DEAL_WORKLOAD_ROWS sets the size of the stream (the average
# needs about 70,000 to match at all), and DEAL_SEED its seed.
use strict;
use warnings FATAL => 'all';

use autodie;
use PostgreSQL::Test::Utils;
use Test::More;

use Deal::Chance qw(test_seed);
use Deal::Compare qw(detections_in);
use Deal::Node;

my $FULL_SIZE = 2_000_000;
my $SIZE = $ENV{DEAL_WORKLOAD_ROWS} // $FULL_SIZE;
my $ROWS_PER_TRANSACTION = 10_000;

# "matches|checksum" at full size and seed 1, as other engines also give them.
my %KNOWN_TOTALS = (
	threshold => '2021|1983873136',
	correlate => '11077|22205956107',
	absence => '4070|4013546062',
	average => '2857|2935959238',
	rising => '1879|5565740351',
	fanout => '10848|10759378756',
	mixed => '21904|36705074894');

my $CREATE_TABLE = 'CREATE TABLE reading '
  . '(at timestamptz, sensor int, area int, kind text, value float8)';

my $folder = PostgreSQL::Test::Utils::tempdir;
my $csv_path = "$folder/readings.csv";
my $load_path = "$folder/load.sql";

# Each workload has a rule and a derived table of its name, but for the mix.
sub rules_of
{
	my ($workload) = @_;

	return $workload if $workload ne 'mixed';
	return qw(threshold correlate absence average rising);
}

sub write_csv
{
	my ($node) = @_;

	$node->safe_psql(
		'postgres',
		"\\o '$csv_path'\n\\i bench/readings.sql",
		extra_params => [ -v => "n=$SIZE", -v => 'seed=' . test_seed() ]);
	return;
}

sub write_load_script
{
	my $copy = "COPY reading FROM STDIN (FORMAT csv);\n";

	open my $csv, '<', $csv_path;
	open my $script, '>', $load_path;
	while (my $line = <$csv>)
	{
		print {$script} $copy if $. % $ROWS_PER_TRANSACTION == 1;
		print {$script} $line;
		print {$script} "\\.\n" if $. % $ROWS_PER_TRANSACTION == 0 || eof $csv;
	}
	close $script;
	close $csv;
	return;
}

# Makes the stream, and returns each workload's totals by plain SQL.
sub true_totals
{
	my $node = Deal::Node->launch('truth', settings => "work_mem = '64MB'");

	write_csv($node);
	write_load_script();
	$node->sql("$CREATE_TABLE;\n\\i '$load_path'\nANALYZE reading");

	my $totals = $node->sql('\i bench/truth.sql');
	discard($node);
	return map { split /\|/, $_, 2 } split /\n/, $totals;
}

# The checksum adds up the times of the matched events, which are the columns
# of every detection, in milliseconds since the stream's start.
sub totals_of
{
	my ($node, $detections) = @_;

	return $node->sql(<<"SQL");
SELECT count(*), sum(milliseconds)
FROM ($detections) AS detection,
     LATERAL (SELECT sum((extract(epoch FROM value::timestamptz
                                  - '2027-01-01 00:00:00+00') * 1000)::bigint)
              FROM jsonb_each_text(data)) AS events (milliseconds)
SQL
}

sub discard
{
	my ($node) = @_;

	$node->stop('immediate');
	$node->clean_node;
	return;
}

# The data clock never goes back, so each workload needs a fresh start.
sub check_workload
{
	my ($workload, $expected) = @_;
	my @rules = rules_of($workload);
	my $node = Deal::Node->launch($workload, clock => 'data');

	$node->sql($CREATE_TABLE);
	$node->sql("SELECT deal.create_event('reading', time_column => 'at')");
	$node->sql("\\i bench/rules/$_.sql") for @rules;
	$node->sql("\\i '$load_path'");
	$node->advance_to($node->sql('SELECT max(at) FROM reading'));

	my $live = join ' UNION ALL ', map { detections_in($_) } @rules;
	my $replayed = "SELECT data FROM deal.replay() WHERE kind = 'detected'";

	is(totals_of($node, $live), $expected, "$workload: live");
	is(totals_of($node, $replayed), $expected, "$workload: by replay");
	$node->ran_cleanly_ok($workload);
	discard($node);
	return;
}

my %true_totals = true_totals();

SKIP:
{
	skip 'the known totals are for the full size and seed 1', 1
	  if $SIZE != $FULL_SIZE || test_seed() != 1;
	is_deeply(\%true_totals, \%KNOWN_TOTALS,
		'plain SQL gives the known totals');
}

for my $workload (sort keys %KNOWN_TOTALS)
{
	like($true_totals{$workload}, qr/^[1-9]/,
		"$workload: the stream is long enough to match");
	check_workload($workload, $true_totals{$workload});
}

done_testing();
