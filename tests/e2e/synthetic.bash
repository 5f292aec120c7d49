# synthesize FILE EXPRESSION [JQ_OPTION...], in the terms of synthetic.jq.
synthesize() {
	jq -n -L "$SOURCE_DIR/tests/e2e" "${@:3}" "include \"synthetic\"; $2" >"$1"
}
