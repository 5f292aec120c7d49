#!/bin/bash
# run.sh SECONDS FUZZER...: runs each libFuzzer target from the build directory, and prints TAP.
# What a fuzzer learns stays in FUZZER.corpus, and an input that breaks it in FUZZER-crash-*.
set -u

seconds=$1
shift
status=0
number=0
echo "1..$#"
for fuzzer; do
	number=$((number + 1))
	corpora=("$fuzzer.corpus")
	mkdir -p "$fuzzer.corpus"
	[[ ! -d $SOURCE_DIR/$fuzzer.seeds ]] || corpora+=("$SOURCE_DIR/$fuzzer.seeds")
	if "$fuzzer" -max_total_time="$seconds" -timeout=30 -artifact_prefix="$fuzzer-" \
		"${corpora[@]}" >"$fuzzer.out" 2>&1; then
		echo "ok $number - $fuzzer"
	else
		echo "not ok $number - $fuzzer"
		tail -n 60 "$fuzzer.out" | sed 's/^/# /'
		status=1
	fi
done
exit "$status"
