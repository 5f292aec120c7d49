# Ends the output of all.sh, from the files that summarize.awk wrote: each stage's time, each test
# that failed with its stages and the start of its reason, and the totals.
# Takes the variable stages, which is how many were run.

FILENAME ~ /\.counts$/ {
	passed += $1
	failed += $2
	skipped += $3
	times = times (ended++ ? ", " : "") $4 " " $5 " s"
	next
}

{
	split($0, field, "\t")
	title = field[2]
	if (title in failed_in) {
		failed_in[title] = failed_in[title] ", " field[1]
	} else {
		titles[++count] = title
		failed_in[title] = field[1]
		reasons[title] = field[3]
	}
}

END {
	print times
	# Many failures must still fit on one screen.
	for (i = 1; i <= count; i++)
		printf "FAILED in %s: %s%s\n", failed_in[titles[i]], titles[i], \
			substr(reasons[titles[i]], 1, 900 / count)
	failed += stages - ended
	printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
	exit failed > 0
}
