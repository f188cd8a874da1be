# What the examples' scripts share.  They work in their own folder, and in the
# empty database that the PG* variables name.
# shellcheck shell=bash

set -euo pipefail
cd "$(dirname "$0")"

heading() {
	printf '\n== %s\n\n' "$1"
}

sql() {
	psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --pset=pager=off --pset=footer=off "$@"
}

# Defines the site, shows and defines its rules, and plays its story.
simulate() {
	heading 'The rules'
	cat rules.sql
	sql --command='CREATE EXTENSION deal' \
		--file=site.sql --file=rules.sql --file=../lib/simulator.sql >/dev/null
	sql --file=story.sql
}
