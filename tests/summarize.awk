# Reports on one stage's log, for all.sh: what went wrong, its skips, and its counts.
# Takes the variables stage, status, seconds, excuses (a pattern for the skips that do not fail)
# and stem: it writes STEM.counts, and a line for each failure to STEM.failures.

# What a step prints is shown only if it then fails. Its first error stands in for a reason.
function fail(title)
{
	titles[++failed] = current = title
	reasons[title] = ""
	errors[title] = first_error
	report = report output "  " $0 "\n"
	output = first_error = ""
}

BEGIN { printf "" > (stem ".failures") }

/^(ok|PASS:|SKIP:) / && match($0, /# *(SKIP|skip)/) {
	if (substr($0, RSTART + RLENGTH) ~ excuses) {
		skipped++
		skips = skips "  " $0 "\n"
	} else {
		fail("may not skip: " $0)
	}
	next
}

/^(ok|PASS:) / { passed++; output = first_error = current = ""; next }

# What make says of its progress, and Automake's own totals and headings.
/^  [A-Z]+  +[^ ]+$|^(# )?(=*|# [A-Z]+: +[0-9]+|\.\. contents.*|1\.\.[0-9]+)$/ { next }
/^# ([A-Z_]+=|(System|Distribution) information| *cyclestat .*test-suite\.log)/ { next }
/^(Testsuite summary|See \.\/test-suite\.log|make.*\*\*\* .* (check|test-suite))/ { next }

# bats exits with 1 after a failure that has been counted.
/^(# )?ERROR: .* - exited with status 1$/ && has_failure[$(NF - 5)] { current = ""; next }

/^(not ok|FAIL:|XPASS:|ERROR:|Bail out!) / {
	has_failure[$2] = 1
	title = $0
	sub(/^(not ok( [0-9]+)?( -)?|FAIL:) /, "", title)
	fail(title)
	next
}

!/^#/ {
	output = output "  " $0 "\n"
	if (!first_error && tolower($0) ~ /(error|warning)\)?:/)
		first_error = " " $0
	next
}

{ report = report "  " $0 "\n" }

# Automake's log, which has the reasons, comes after all its results.
sub(/^# FAIL: /, "") { current = $0; next }

current && sub(/^(# )+ */, "") && !/^\(?from function|^not ok/ {
	sub(/^\(?in test file .*\//, "(")
	gsub(/\t/, " ")
	reasons[current] = reasons[current] " " $0
}

END {
	$0 = "it ended with status " status
	if (!failed && (status || !passed))
		fail($0)
	for (i = 1; i <= failed; i++) {
		title = titles[i]
		print stage "\t" title "\t" errors[title] reasons[title] > (stem ".failures")
	}
	printf "%s: passed %d, failed %d, skipped %d, in %d s\n%s%s", \
		stage, passed, failed, skipped, seconds, failed ? report output : "", skips
	print passed + 0, failed + 0, skipped + 0, stage, seconds > (stem ".counts")
}
