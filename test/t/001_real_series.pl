# Four questions about real sensor series from the Numenta Anomaly Benchmark,
# live on the data clock and by replay.  DEAL_CASES names the folder that holds
# them, under nab/.
use strict;
use warnings FATAL => 'all';

use Test::More;

use Deal::Compare qw(same_rows_ok detections_in audited);
use Deal::Node;

plan skip_all => 'DEAL_CASES is not set' if !$ENV{DEAL_CASES};

# In time order, since they share one clock.
my @SERIES = (
	{
		table => 'machine',
		file => 'machine_temperature_system_failure.csv',
		lateness => '1 h',    # the series steps back 55 minutes once
		questions => [
			{
				name => 'cold',
				answer => 685,
				query => 'r: machine(value < 50)'
			},
			{
				name => 'hot_hour',
				answer => 178,
				query => q{r: machine, COLLECT w: machine UP TO r WITHIN '1 h'
				           HAVING avg(w.value) > 103}
			},
			{
				name => 'steep_fall',
				answer => 147,
				query => q{r: machine,
				           later: machine(value < r.value - 15) AFTER r WITHIN '1 h'}
			}
		]
	},
	{
		table => 'speed',
		file => 'speed_t4013.csv',
		lateness => '1 s',
		questions => [
			{
				name => 'silence',
				answer => 9,
				query => q{r: speed, NOT speed AFTER r WITHIN '1 h'}
			}
		]
	});

my $node = Deal::Node->launch('main', clock => 'data');

sub define_series
{
	my ($series) = @_;

	$node->sql(<<"SQL");
CREATE TABLE $series->{table} (at timestamptz, value float8);
SELECT deal.create_event('$series->{table}', time_column => 'at',
                         lateness => '$series->{lateness}');
SQL
	$node->sql(<<"SQL") for @{ $series->{questions} };
SELECT deal.create_rule('$_->{name}',
  \$\$ DETECT $_->{name}(reading := r.value) ON $_->{query} \$\$);
SQL
	return;
}

sub play_series
{
	my ($series) = @_;
	my $path = "$ENV{DEAL_CASES}/nab/$series->{file}";

	$node->sql("\\copy $series->{table} FROM '$path' (FORMAT csv, HEADER)");
	$node->advance_to($node->sql("SELECT max(at) FROM $series->{table}"));
	return;
}

sub check_answer
{
	my ($question) = @_;
	my $name = $question->{name};
	my $live = detections_in($name);
	my $replayed = audited('deal.replay()', $name);

	is($node->sql("SELECT count(*) FROM ($live) AS live"),
		$question->{answer}, "$name: live");
	is($node->sql("SELECT count(*) FROM ($replayed) AS replayed"),
		$question->{answer}, "$name: by replay");
	same_rows_ok($node, $replayed, $live, "$name: both find the same rows");
	return;
}

for my $series (@SERIES)
{
	define_series($series);
	play_series($series);
	check_answer($_) for @{ $series->{questions} };
}
$node->ran_cleanly_ok('both series');
$node->stop;

done_testing();
