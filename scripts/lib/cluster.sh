# Throwaway clusters in the workspace, one at a time.
#
# DEAL_SETTINGS holds extra lines of postgresql.conf, separated by semicolons.
# shellcheck shell=bash

# From a folder that the unprivileged user is sure to be able to enter.
server_program() {
	(cd "$SCRATCH" && unprivileged "$@")
}

extra_settings() {
	tr ';' '\n' <<<"${DEAL_SETTINGS:-}"
}

# Copying a data directory is several times faster than initdb.
create_cluster_template() {
	server_program initdb --pgdata="$SCRATCH/template" --username=postgres --auth=trust \
		--encoding=UTF8 --locale=C --no-sync >/dev/null
	cat >>"$SCRATCH/template/postgresql.conf" <<-END
		listen_addresses = ''
		unix_socket_directories = '$SCRATCH'
		shared_preload_libraries = 'deal'
		timezone = 'UTC'
		fsync = off
		$(extra_settings)
	END
}

# start_cluster LOG_FILE: starts a fresh cluster and points clients at it.
start_cluster() {
	SERVER_LOG=$1
	export PGDATA=$SCRATCH/data PGHOST=$SCRATCH PGUSER=postgres PGDATABASE=postgres
	[[ -d $SCRATCH/template ]] || create_cluster_template
	cp -a "$SCRATCH/template" "$PGDATA"
	if ! server_program pg_ctl start --silent --log="$SERVER_LOG"; then
		show_server_log
		die "the server did not start"
	fi
}

remove_cluster() {
	# A server that has died by itself has already failed its test.
	server_program pg_ctl stop --silent --mode=immediate || true
	rm -rf "$PGDATA"
	unset PGDATA PGHOST PGUSER PGDATABASE
}

show_server_log() {
	say "--- end of the server log"
	tail -n "${DEAL_LOG_LINES:-40}" "$SERVER_LOG" >&2
}
