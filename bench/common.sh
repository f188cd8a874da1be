# What the benchmarks share: a durable throwaway cluster, and its database "bench".
# shellcheck shell=bash

PSQL=(psql --quiet --no-align --tuples-only --set=ON_ERROR_STOP=1)

sql() {
	"${PSQL[@]}" "$@"
}

start_durable_cluster() {
	DEAL_SETTINGS="fsync = on; shared_buffers = 1GB; max_wal_size = 32GB
		checkpoint_timeout = 1h; ${DEAL_SETTINGS:-}"
	need_packages server
	open_workspace
	start_cluster "$SCRATCH/server.log"
	trap '(($? == 0)) || show_server_log; remove_workspace' EXIT
}

recreate_database() {
	sql --command='SET client_min_messages = warning' \
		--command='DROP DATABASE IF EXISTS bench WITH (FORCE)' --command='CREATE DATABASE bench'
}
