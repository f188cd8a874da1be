# What a waiting run holds comes back after each kind of restart: its values,
# its place in the steps, and its version of the rule.
use strict;
use warnings FATAL => 'all';

use Test::More;

use Deal::Node;

my $node = Deal::Node->launch('main', clock => 'data');

$node->sql(<<'SQL');
CREATE TYPE mood AS ENUM ('calm', 'alarmed');
CREATE TYPE place AS (level int, name text);
CREATE DOMAIN percent AS int CHECK (VALUE BETWEEN 0 AND 100);
CREATE TABLE specimen (
  id int, flag boolean, big bigint, exact numeric, inexact float8, word text, long text,
  bytes bytea, day date, moment timestamptz, span interval, key uuid, address inet, tree jsonb,
  list int[], range numrange, spot point, mood mood, place place, share percent);
INSERT INTO specimen VALUES
  (1, true, -9223372036854775808, 1.100000000000000000000000000000, 0.1::float8 + 0.2, 'ž "火" \ ''',
   (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 10000) n),
   '\x00ff00', '0044-03-15 BC', 'infinity', '1 mon -2 days 00:00:00.000001', gen_random_uuid(),
   '192.0.2.0/24', '{"a": [null, 1.0]}', '[0:1][1:2]={{1,NULL},{3,4}}', '(1.5,)', '(1,2)',
   'alarmed', (-2, NULL), 99);
INSERT INTO specimen (id, word, list, tree) VALUES (2, '', '{}', 'null');

CREATE TABLE sample (at timestamptz, LIKE specimen);
CREATE TABLE echo (LIKE sample);
CREATE TABLE alarm (at timestamptz);
CREATE TABLE reply (at timestamptz);
CREATE TABLE all_clear (at timestamptz);
SELECT deal.create_event(name, 'at')
FROM unnest('{sample,echo,alarm,reply,all_clear}'::regclass[]) name;

SELECT deal.create_action('say', 'what text', notify => 'c', broadcast => true);
SELECT deal.create_action('undo', 'what text', notify => 'c', broadcast => true);
SELECT deal.create_action('make', 'what text', notify => 'c', broadcast => true, compensate => 'undo');
SELECT deal.create_action('ask', 'what text', notify => 'questions');
SQL

my @COLUMNS = split /,/, $node->sql(<<'SQL');
SELECT string_agg(attname, ',' ORDER BY attnum) FROM pg_attribute
WHERE attrelid = 'specimen'::regclass AND attnum > 0
SQL

# Each scene has an hour of its own, and counts its seconds from the start.
my $hour = 0;

sub time_at
{
	my ($seconds) = @_;

	return "timestamptz '2030-01-01' + interval '$hour h $seconds s'";
}

sub happen
{
	my ($table, $seconds) = @_;

	$node->sql("INSERT INTO $table VALUES (@{[ time_at($seconds) ]})");
	$node->sql('SELECT deal.sync()');
	return;
}

sub pass_to
{
	my ($seconds) = @_;

	$node->advance_to($node->sql('SELECT ' . time_at($seconds)));
	return;
}

sub define_rule
{
	my ($name, $text) = @_;

	$node->sql("SELECT deal.create_rule('$name', \$\$$text\$\$, replace => true)");
	return;
}

# Ends the scene, and returns its actions, apart from proposals, as
# "second action what".
sub end_scene
{
	my $start = time_at(0);

	pass_to(1000);
	$node->sql('SELECT deal.drop_rule(name) FROM deal.rules');
	$hour++;
	return $node->sql(<<"SQL");
SELECT string_agg(concat_ws(' ', extract(epoch FROM at - ($start))::int, name, data ->> 'what'),
                  ', ' ORDER BY at, name, data ->> 'what')
FROM deal.audit WHERE kind = 'issued' AND at >= $start AND NOT data ? 'options'
SQL
}

sub digest_of
{
	my ($label) = @_;

	return 'md5(ROW(' . join(', ', map { "$label.$_" } @COLUMNS) . ')::text)';
}

sub check_values
{
	my ($restart) = @_;
	my $digests = join " || ' ' || ", map { digest_of($_) } qw(s l e);

	define_rule('carry', <<"RULE");
ON s: sample DO
  IF l: (SELECT * FROM specimen WHERE id = s.id) THEN
    WAIT '10 s' WHEN e: echo(id = s.id) THEN WAIT '10 s'; say(what := $digests); END WAIT;
  END IF;
RULE
	$node->sql("INSERT INTO sample SELECT @{[ time_at(0) ]}, * FROM specimen");
	pass_to(1);
	$node->$restart;
	$node->sql("INSERT INTO echo SELECT @{[ time_at(5) ]}, * FROM specimen");
	pass_to(6);
	$node->$restart;
	is(end_scene(), $node->sql(<<"SQL"), "$restart: values of many types");
SELECT string_agg(concat_ws(' ', '15 say', d, d, d), ', ' ORDER BY d)
FROM specimen, @{[ digest_of('specimen') ]} d
SQL
	return;
}

sub versioned_rule
{
	my ($what) = @_;

	return <<"RULE";
ON a: alarm DO
  WAIT '10 s' WHEN r: reply THEN WAIT '5 s'; say(what := '$what'); END WAIT;
RULE
}

sub check_versions
{
	my ($restart) = @_;

	define_rule($_, versioned_rule($_)) for qw(replaced disabled dropped);
	happen('alarm', 0);
	define_rule('replaced', versioned_rule('replacement'));
	$node->sql("SELECT deal.disable_rule('disabled'), deal.drop_rule('dropped')");
	pass_to(1);
	$node->$restart;
	happen('reply', 2);
	$node->$restart;
	happen('alarm', 20);
	happen('reply', 21);
	is( end_scene(),
		'7 say disabled, 7 say dropped, 7 say replaced, 26 say replacement',
		"$restart: runs finish under their old version");
	return;
}

sub check_answers
{
	my ($restart) = @_;

	define_rule('answers', <<'RULE');
ON a: alarm DO
  q: ask(what := 'which?');
  say(what := 'answered') AFTER q + '1 s';
  WAIT q;
  PROPOSE '1 min'
    OPTION o: (SELECT unnest('{left,right}'::text[]) AS side) o.side COST 1 THEN
      say(what := o.side || ' ' || q.result);
  END PROPOSE;
RULE
	happen('alarm', 0);
	pass_to(3);
	$node->$restart;
	$node->sql("SELECT deal.ack(id, '42') FROM deal.claim('questions')");
	pass_to(8);
	$node->$restart;
	$node->sql("SELECT deal.choose(id, option) FROM deal.proposals WHERE option = 'right'");
	is( end_scene(),
		'0 ask which?, 4 say answered, 8 say right 42',
		"$restart: an answer and a choice reach the run");
	return;
}

sub check_cancellation
{
	my ($restart) = @_;

	$node->sql(<<'SQL');
SELECT deal.create_action('nested', steps => $$
  make(what := 'inner'); WAIT '1 min'; say(what := 'too late');
$$)
SQL
	define_rule('guarded', <<'RULE');
ON a: alarm ONCE PER (true) UNTIL c: all_clear DO make(what := 'outer'); nested();
RULE
	happen('alarm', 0);
	$node->$restart;
	happen('alarm', 5);
	happen('all_clear', 9);
	is( end_scene(),
		'0 make inner, 0 make outer, 0 nested, 9 undo inner, 9 undo outer',
		"$restart: ONCE PER still holds, and UNTIL cancels and compensates");
	return;
}

for my $restart (qw(terminate_detector kill_detector crash_server))
{
	check_values($restart);
	check_versions($restart);
	check_answers($restart);
	check_cancellation($restart);
}
is($node->sql("SELECT count(*) FROM deal.runs WHERE status = 'running'"),
	0, 'no run is left');
$node->ran_cleanly_ok('all scenes');
$node->stop;

done_testing();
