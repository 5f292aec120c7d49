#!/usr/bin/env bats
# The HTML report, in Chromium.

load ../harness

setup() {
	cyclestatctl dump --file "$SOURCE_DIR/tests/data/version1.json" --format html -o report.html
}

# inspect light|dark: loads the report, and prints what html_probe.js found in it as JSON.
inspect() {
	local -A schemes=([dark]=0 [light]=1)
	{
		cat report.html
		echo '<script>'
		cat "$SOURCE_DIR/tests/e2e/html_probe.js"
		echo '</script>'
	} >probed.html
	HOME=$PWD timeout 120 chromium --headless --no-sandbox --disable-gpu \
		--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' \
		--user-data-dir="$PWD/profile" --blink-settings="preferredColorScheme=${schemes[$1]}" \
		--dump-dom "file://$PWD/probed.html" 2>browser.log 3>&- |
		sed -n 's/.*<output>\(.*\)<\/output>.*/\1/p' | base64 -d
}

@test "the page refers to nothing outside itself" {
	run ! grep -E 'https?:|src=|url\(|@import' report.html
}

@test "in a browser, tables sort, every stat is drawn, and names stay text" {
	command -v chromium || skip "needs chromium"
	inspect light | tee found.json
	jq -en 'input |
		.byMean[:5] == ["request", "flush", "parse", "lex", "empty"] and
		.byMeanReversed[-1] == "request" and
		.byCount[2] == "empty" and
		(.captions | length == 11 and any(. == "caf\\xe9 \\x1b[2J\"<b>")) and
		.blankPlots == 0 and .paper > 200 and .ink < 60' found.json
}

@test "the page follows dark mode" {
	command -v chromium || skip "needs chromium"
	inspect dark | jq -en 'input | .paper < 60 and .ink > 200'
}
