# Drives one Chromium for a whole file of tests, by the DevTools protocol over two pipes.
# Input goes through the browser as a user's would.

# start_browser DIRECTORY
start_browser() {
	command -v chromium >/dev/null || return 0
	export BROWSER_DIR=$1/browser
	mkdir "$BROWSER_DIR"
	mkfifo "$BROWSER_DIR"/{commands,replies}
	HOME=$BROWSER_DIR chromium --headless --no-sandbox --disable-gpu --remote-debugging-pipe \
		--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' \
		--user-data-dir="$BROWSER_DIR/profile" about:blank &>"$BROWSER_DIR/log" \
		3<>"$BROWSER_DIR/commands" 4<>"$BROWSER_DIR/replies" &
	BROWSER_PID=$!
	exec {TO_BROWSER}<>"$BROWSER_DIR/commands" {FROM_BROWSER}<>"$BROWSER_DIR/replies"
	export TO_BROWSER FROM_BROWSER TAB=

	local target
	target=$(devtools Target.createTarget '{"url": "about:blank"}' | jq .targetId)
	TAB=$(devtools Target.attachToTarget "{\"targetId\": $target, \"flatten\": true}" | jq .sessionId)
	devtools Emulation.setFocusEmulationEnabled '{"enabled": true}' >/dev/null
	devtools Page.enable >/dev/null
	devtools Page.addScriptToEvaluateOnNewDocument \
		"{\"source\": $(jq -Rs . "$SOURCE_DIR/tests/e2e/html_probe.js")}" >/dev/null
}

stop_browser() {
	[[ -n ${BROWSER_PID:-} ]] || return 0
	TAB='' devtools Browser.close >/dev/null || kill "$BROWSER_PID"
	wait "$BROWSER_PID" || true
}

# await_message PATTERN: prints the next message from the browser that matches.
await_message() {
	local message
	while read -r -d '' -t 60 -u "$FROM_BROWSER" message; do
		# shellcheck disable=SC2053 # It is a pattern.
		if [[ $message == $1 ]]; then
			printf '%s\n' "$message"
			return
		fi
	done
	echo "the browser never sent $1" >&2
	return 1
}

# devtools METHOD [PARAMETERS]: prints the result.
devtools() {
	local id=$((SRANDOM >> 1)) reply
	printf '{"id": %d, %s"method": "%s", "params": %s}\0' \
		"$id" "${TAB:+\"sessionId\": $TAB, }" "$1" "${2:-{\}}" >&"$TO_BROWSER"
	reply=$(await_message "{\"id\":$id,*") || return
	if [[ $reply != "{\"id\":$id,\"result\":"* || $reply == *'"exceptionDetails":'* ]]; then
		echo "$1: $reply" >&2
		return 1
	fi
	reply=${reply#*'"result":'}
	reply=${reply%\}}
	printf '%s\n' "${reply%,\"sessionId\":"$TAB"}"
}

# evaluate EXPRESSION: its value as JSON, once the page has settled. See html_probe.js.
evaluate() {
	local source=${1//\\/\\\\} reply
	source=${source//\"/\\\"}
	reply=$(devtools Runtime.evaluate "{\"awaitPromise\": true, \"returnByValue\": true,
		\"expression\": \"settled().then(() => ${source//[$'\n\t']/ })\"}") || return
	reply=${reply#*'"value":'}
	reply=${reply%\}\}}
	printf '%s\n' "${reply%,\"description\":*}"
}

# expect EXPRESSION JSON
expect() {
	local found
	found=$(evaluate "$1") || return
	[[ $found == "$2" ]] || jq -en "$found == $2" >/dev/null || {
		echo "$1 is $found, not $2"
		return 1
	}
}

# visit FILE [WIDTH] [light|dark] [print]
visit() {
	[[ -n ${BROWSER_DIR:-} ]] || skip "needs chromium"
	devtools Emulation.setDeviceMetricsOverride \
		"{\"width\": ${2:-1280}, \"height\": 900, \"deviceScaleFactor\": 1, \"mobile\": false}" >/dev/null
	devtools Emulation.setEmulatedMedia "{\"media\": \"${4:-}\",
		\"features\": [{\"name\": \"prefers-color-scheme\", \"value\": \"${3:-light}\"}]}" >/dev/null
	devtools Page.navigate "{\"url\": \"file://$PWD/$1\"}" >/dev/null
	await_message '{"method":"Page.loadEventFired"*' >/dev/null
	evaluate true >/dev/null
}

# Each of these takes an expression for an element, and how far across it, from 0 to 1.
hover() {
	local point
	point=$(evaluate "pointOn($1, ${2:-0.5})")
	POINTER=${point:1:-1}
	devtools Input.dispatchMouseEvent "{\"type\": \"mouseMoved\", $POINTER}" >/dev/null
}

click() {
	local type
	hover "$@"
	for type in mousePressed mouseReleased; do
		devtools Input.dispatchMouseEvent \
			"{\"type\": \"$type\", \"button\": \"left\", \"clickCount\": 1, $POINTER}" >/dev/null
	done
}

tap() {
	local point
	point=$(evaluate "pointOn($1, ${2:-0.5})")
	devtools Input.dispatchTouchEvent "{\"type\": \"touchStart\", \"touchPoints\": [$point]}" >/dev/null
	devtools Input.dispatchTouchEvent '{"type": "touchEnd", "touchPoints": []}' >/dev/null
}

# press KEY...
press() {
	local key type
	for key; do
		for type in keyDown keyUp; do
			devtools Input.dispatchKeyEvent "{\"type\": \"$type\", \"key\": \"$key\"}" >/dev/null
		done
	done
}

type_text() {
	devtools Input.insertText "{\"text\": \"$1\"}" >/dev/null
}
