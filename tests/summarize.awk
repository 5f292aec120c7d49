# Reports on one stage's log, for all.sh: its skips, what went wrong, and its counts.
# Takes the variables stage, status, seconds, excuses (a pattern for the skips that do not fail)
# and counts (a file to write).

/^(ok|PASS:|SKIP:) / && match($0, /# *(SKIP|skip)/) {
	if (substr($0, RSTART + RLENGTH) ~ excuses) {
		skipped++
		skips = skips "  " $0 "\n"
	} else {
		failed++
		rest = rest "  may not skip: " $0 "\n"
	}
	next
}

/^(ok|PASS:) / { passed++; next }
/^(not ok|FAIL:|XPASS:|ERROR:|Bail out!) / { failed++ }
{ rest = rest "  " $0 "\n" }

END {
	if (!failed && (status || !passed))
		failed = 1
	printf "%s: passed %d, failed %d, skipped %d, in %d s\n%s%s", \
		stage, passed, failed, skipped, seconds, skips, failed ? rest : ""
	print passed + 0, failed + 0, skipped + 0 > counts
}
