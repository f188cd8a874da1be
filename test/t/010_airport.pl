# Every path of the airport example, with exact times: by replay, live, and
# live with a crash in each wait.  The paths run side by side, one in each area.
use strict;
use warnings FATAL => 'all';

use List::Util qw(uniqnum);
use PostgreSQL::Test::Utils;
use Test::More;

use Deal::Node;

my $NOON = '2030-01-01 12:00';
my $NIGHT = 11 * 3600;

# The events of each path and the actions that must follow, as "second what".
# The area's wardens are a and b.  All staffed paths begin by calling a.
my @CALL_A = ('0 notify_warden a', '0 announce a', '5 announce a');
my @CALL_B = map { s/a$/b/r } @CALL_A;
my @SEND_A = (@CALL_A, '10 reconnaissance a');

#<<<
my @PATHS = (
	{ name => 'night',
	  events => ["$NIGHT fire"],
	  actions => ["$NIGHT full_scale_alarm"] },
	{ name => 'no warden', wardens => [],
	  events => ['0 fire'],
	  actions => ['0 full_scale_alarm'] },
	{ name => 'no confirmation',
	  events => ['0 fire'],
	  actions => [@CALL_A, '20 full_scale_alarm'] },
	{ name => 'confirmation before the second announcement',
	  events => ['0 fire', '3 confirm a', '60 NONE'],
	  actions => [@CALL_A, '3 reconnaissance a', '60 reset_alarm'] },
	{ name => 'confirmation exactly at the time-out',
	  events => ['0 fire', '20 confirm a', '60 NONE'],
	  actions => [@CALL_A, '20 reconnaissance a', '60 reset_alarm'] },
	{ name => 'confirmation just after the time-out',
	  events => ['0 fire', '20.000001 confirm a', '60 NONE'],
	  actions => [@CALL_A, '20 full_scale_alarm'] },
	{ name => 'confirmation by somebody else',
	  events => ['0 fire', '10 confirm b'],
	  actions => [@CALL_A, '20 full_scale_alarm'] },
	{ name => 'no report',
	  events => ['0 fire', '10 confirm a'],
	  actions => [@SEND_A, '130 full_scale_alarm'] },
	{ name => 'report before the confirmation',
	  events => ['0 fire', '5 NONE', '10 confirm a'],
	  actions => [@SEND_A, '130 full_scale_alarm'] },
	{ name => 'no fire',
	  events => ['0 fire', '10 confirm a', '60 NONE'],
	  actions => [@SEND_A, '60 reset_alarm'] },
	{ name => 'report exactly at the time-out',
	  events => ['0 fire', '10 confirm a', '130 NONE'],
	  actions => [@SEND_A, '130 reset_alarm'] },
	{ name => 'big fire, of which only the first report counts',
	  events => ['0 fire', '10 confirm a', '40 BIG', '60 NONE'],
	  actions => [@SEND_A, '40 full_scale_alarm'] },
	{ name => 'small fire, put out',
	  events => ['0 fire', '10 confirm a', '60 SMALL', '200 out'],
	  actions => [@SEND_A, '200 reset_alarm'] },
	{ name => 'small fire, not put out',
	  events => ['0 fire', '10 confirm a', '60 SMALL'],
	  actions => [@SEND_A, '310 full_scale_alarm'] },
	{ name => 'small fire, put out exactly at the time-out',
	  events => ['0 fire', '10 confirm a', '60 SMALL', '310 out'],
	  actions => [@SEND_A, '310 reset_alarm'] },
	{ name => 'small fire, put out before it is reported',
	  events => ['0 fire', '10 confirm a', '40 out', '60 SMALL'],
	  actions => [@SEND_A, '60 reset_alarm'] },
	{ name => 'small fire, "put out" before the warden was sent',
	  events => ['0 fire', '5 out', '10 confirm a', '60 SMALL'],
	  actions => [@SEND_A, '310 full_scale_alarm'] },
	{ name => 'two wardens, of whom one confirms', wardens => [qw(a b)],
	  events => ['0 fire', '10 confirm a', '60 NONE'],
	  actions => [@SEND_A, @CALL_B, '20 full_scale_alarm', '60 reset_alarm'] },
	{ name => 'two wardens, who both confirm', wardens => [qw(a b)],
	  events => ['0 fire', '3 confirm b', '10 confirm a', '60 SMALL'],
	  actions => [@SEND_A, @CALL_B, '3 reconnaissance b',
	              '303 full_scale_alarm', '310 full_scale_alarm'] },
	{ name => 'detections during the run and after it',
	  events => ['0 fire', '10 fire', '40 fire'],
	  actions => [@CALL_A, '20 full_scale_alarm', '40 notify_warden a',
	              '40 announce a', '45 announce a', '60 full_scale_alarm'] });
#>>>

my @AREAS = (0 .. $#PATHS);

sub warden_name
{
	my ($area, $letter) = @_;

	return 'warden ' . (2 * $area + ($letter eq 'a' ? 1 : 2));
}

sub time_of
{
	my ($entry) = @_;
	my ($seconds) = split ' ', $entry;

	return "timestamptz '$NOON' + interval '$seconds s'";
}

sub insert_for
{
	my ($area, $event) = @_;
	my (undef, $what, $letter) = split ' ', $event;
	my $at = time_of($event);

	return "INSERT INTO fire_detection VALUES ($at, $area);" if $what eq 'fire';
	return "INSERT INTO fire_extinguished VALUES ($at, $area);"
	  if $what eq 'out';
	return "INSERT INTO fire_report VALUES ($at, $area, '$what');"
	  if $what ne 'confirm';
	return "INSERT INTO confirmation VALUES ($at, '"
	  . warden_name($area, $letter) . "');";
}

sub inserts_at
{
	my ($instant) = @_;
	my @inserts;

	for my $area (@AREAS)
	{
		push @inserts, map { insert_for($area, $_) }
		  grep { (split ' ')[0] == $instant } @{ $PATHS[$area]{events} };
	}
	return join "\n", @inserts;
}

sub instants
{
	my @instants = sort { $a <=> $b } uniqnum map { (split ' ')[0] }
	  map { (@{ $_->{events} }, @{ $_->{actions} }) } @PATHS;

	return @instants;
}

sub open_airport
{
	my ($name) = @_;
	my $node = Deal::Node->launch($name, clock => 'data');

	$node->sql(slurp_file("examples/airport/$_.sql")) for qw(site rules);
	$node->sql('CREATE TABLE received (at timestamptz, name text, data jsonb)');
	for my $area (@AREAS)
	{
		$node->sql("INSERT INTO area VALUES ($area, '06:00', '22:00')");
		$node->sql("INSERT INTO warden VALUES ('$_', $area)")
		  for map { warden_name($area, $_) }
		  @{ $PATHS[$area]{wardens} // ['a'] };
	}
	return $node;
}

# Acknowledges what is due, and notes the clock's time when it came.
sub play_devices
{
	my ($node) = @_;

	$node->sql(<<'SQL');
SELECT deal.sync();
WITH command AS (
  SELECT c.*, deal.ack(c.id)
  FROM unnest('{pagers,loudspeakers,alarm_panel}'::text[]) channel, deal.claim(channel) c)
INSERT INTO received SELECT clock_time, action, args FROM command, deal.status;
SELECT deal.sync();
SQL
	return;
}

# The devices also look just before each instant, to catch an early action.
sub play
{
	my ($node, $between_instants) = @_;

	for my $instant (instants())
	{
		my $at = time_of($instant);

		$node->sql("SELECT deal.advance($at - interval '1 us')");
		play_devices($node);
		$node->sql("BEGIN; @{[ inserts_at($instant) ]} COMMIT");
		$node->sql("SELECT deal.advance($at)");
		play_devices($node);
		$between_instants->();
	}
	$node->advance_to('2030-01-02');
	play_devices($node);
	return;
}

# The rows (at, name, data) of a query, by area and in the notation of @PATHS.
sub actions_by_area
{
	my ($node, $query) = @_;
	my %actions;
	my $rows = $node->sql(<<"SQL");
SELECT coalesce((data ->> 'area')::int, (warden - 1) / 2),
       concat_ws(' ', trim_scale(extract(epoch FROM at - '$NOON')), name,
                 chr(ascii('a') + (warden - 1) % 2))
FROM ($query) action,
     LATERAL (SELECT substring(data::text FROM 'warden (\\d+)')::int) AS named(warden)
SQL

	for my $row (split /\n/, $rows)
	{
		my ($area, $action) = split /\|/, $row;
		push @{ $actions{$area} }, $action;
	}
	return \%actions;
}

sub paths_ok
{
	my ($node, $query, $name) = @_;
	my $actions = actions_by_area($node, $query);

	is( join(', ', sort @{ $actions->{$_} // [] }),
		join(', ', sort @{ $PATHS[$_]{actions} }),
		"$name: $PATHS[$_]{name}") for @AREAS;
	return;
}

sub issued_in
{
	my ($relation) = @_;

	return "SELECT at, name, data FROM $relation WHERE kind = 'issued'";
}

sub check_replay
{
	my $node = open_airport('replay');

	$node->sql(join "\n", 'BEGIN;', map { inserts_at($_) } instants());
	paths_ok($node, issued_in("deal.replay(to_time => '2030-01-02')"),
		'replay');
	$node->sql('ROLLBACK');
	$node->stop;
	return;
}

# The crashes, if any, take turns between the instants.
sub check_live
{
	my ($name, @crashes) = @_;
	my $node = open_airport($name);
	my $turn = 0;

	play($node,
		sub { $node->can($crashes[ $turn++ % @crashes ])->($node) if @crashes });
	paths_ok($node, issued_in('deal.audit'), "$name, audited");
	paths_ok($node, 'TABLE received', "$name, received");
	is($node->sql('SELECT DISTINCT status FROM deal.runs'),
		'finished', "$name: every run has finished");
	$node->ran_cleanly_ok($name);
	$node->stop;
	return;
}

check_replay();
check_live('live');
check_live('server_crash_first', qw(crash_server kill_detector));
check_live('detector_kill_first', qw(kill_detector crash_server));

done_testing();
