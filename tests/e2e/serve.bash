# A loaded machine must not change the programs' clock, and so their series.
export CYCLESTAT_TIMEOUT_MS=5000

# start_server [OPTION...]: serves $CYCLESTAT_DIR on a free port, with the token in ./token.
# Sets SERVER_PID, SERVER_LOG and ADDRESS.
start_server() {
	SERVER_LOG=$(mktemp -p "$BATS_TEST_TMPDIR")
	spawn cyclestatctl serve --listen :0 --token-file token "$@" 2>"$SERVER_LOG"
	SERVER_PID=$!
	eventually grep -q serving "$SERVER_LOG"
	ADDRESS=$(sed -n 's|.*http://\(.*\)/metrics|\1|p' "$SERVER_LOG")
}

# Fails unless it exits cleanly, which is how a sanitizer's report fails a test.
stop_server() {
	kill "$SERVER_PID"
	wait "$SERVER_PID"
}

fetch() {
	curl --silent --show-error --globoff --noproxy '*' "$@"
}

# scrape [CURL_OPTION...]
scrape() {
	fetch --fail "$@" --oauth2-bearer "$(<token)" "http://$ADDRESS/metrics"
}

require_tools() {
	local tool
	for tool; do
		command -v "$tool" >/dev/null || skip "needs $tool"
	done
}
