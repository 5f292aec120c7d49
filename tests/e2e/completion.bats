#!/usr/bin/env bats
# Bash completion, driven as readline drives it.

load ../harness

# offers WORD...: prints on one line what is offered for the last word after `cyclestatctl`.
# Give --a=b as three words, which is how Bash splits it.
offers() {
	# shellcheck disable=SC2016 # The inner shell expands it.
	bash -c '
		source /usr/share/bash-completion/bash_completion
		source "$SOURCE_DIR/completion/cyclestatctl.bash"
		compopt() { :; }
		COMP_WORDS=(cyclestatctl "$@")
		COMP_CWORD=$#
		COMP_LINE=$(sed -E "s/ ([=:]) /\1/g" <<<"${COMP_WORDS[*]}")
		COMP_POINT=${#COMP_LINE}
		_cyclestatctl
		printf "%s\n" "${COMPREPLY[@]}" | sort -u | paste -sd " "
	' bash "$@"
}

setup() {
	[[ -r /usr/share/bash-completion/bash_completion ]] || skip "needs bash-completion"
}

@test "every verb is offered, with options that it accepts" {
	[ "$(offers '')" = "attach diff dump history reset run serve slow status top" ]
	[ "$(offers d)" = "diff dump" ]
	[ "$(offers serve --)" = "--buckets --help --idle --listen --max-series --one-off --token-file" ]

	local verb option
	for verb in $(offers ''); do
		[[ $(offers "$verb" --) == *--help* ]]
		for option in $(offers "$verb" --); do
			run cyclestatctl "$verb" "$option" --help --help
			[[ $output != *unrecognized* ]]
		done
	done
}

@test "every format and statistic that is offered is accepted" {
	local value
	echo '{"format": "cyclestat", "version": 1, "by": "process", "entries": []}' >empty
	for value in $(offers dump --format ''); do
		cyclestatctl dump --file empty --format "$value" >/dev/null
	done
	for value in $(offers diff --format ''); do
		cyclestatctl diff --format "$value" --help
	done
	for value in $(offers diff --statistic ''); do
		cyclestatctl diff --statistic "$value" --help
	done
	[ "$(offers dump --format h)" = "hdr histogram html" ]
	[ "$(offers diff --format = m)" = markdown ]
	[ "$(offers diff --statistic p9)" = "p90 p95 p99 p99.9" ]
	[ "$(offers run --clock cy)" = "cycles cycles:u" ]
	[ "$(offers run --clock cycles : u)" = u ]
	[ "$(offers run --repeat '')" = "" ]
}

@test "files and commands are offered where they are wanted" {
	touch base.json
	[ "$(offers diff ba)" = base.json ]
	[ "$(offers dump --file ba)" = base.json ]
	[ "$(offers run -o ba)" = base.json ]
	[ "$(offers run -o base.json -- cyclestatc)" = cyclestatctl ]
	[ "$(offers run --repeat 3 cyclestatc)" = cyclestatctl ]
	[ "$(offers attach main -- cyclestatc)" = cyclestatctl ]
}

@test "the daemon's names are offered, and are never run" {
	start_daemon
	CYCLESTAT_NAME=plain "$PROGRAMS/every_kind" 1000
	# shellcheck disable=SC2016 # Nothing may expand it.
	CYCLESTAT_NAME='p$(touch ran)' "$PROGRAMS/every_kind" 1000
	[ "$(offers dump p)" = plain ]
	[ "$(offers dump --stat req)" = request ]
	[ ! -e ran ]
}
