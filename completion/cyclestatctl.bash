# Bash completion for cyclestatctl. Verbs and options come from --help, so they cannot go stale.

# Offers the words on standard input that fit. They are never expanded, as compgen -W would.
_cyclestatctl_offer() {
	local word
	while read -r word; do
		[[ $word == "$cur"* ]] && COMPREPLY+=("$word")
	done
	__ltrim_colon_completions "$cur"
}

_cyclestatctl_choose() {
	_cyclestatctl_offer < <(printf '%s\n' "$@")
}

_cyclestatctl_help() {
	"${words[0]}" "$@" --help 2>/dev/null
}

# The daemon's program or stat names. Programs choose them, so any that need quoting are left out.
_cyclestatctl_names() {
	timeout 1 "${words[0]}" dump --format prometheus --by process 2>/dev/null |
		sed -En "s/^.*[{,]$1=\"([[:alnum:]_.:\/+-]+)\".*/\1/p" | sort -u
}

_cyclestatctl_pids() {
	command ls "${CYCLESTAT_DIR:-/run/cyclestat}" 2>/dev/null | sed -n 's/^\([0-9]*\)\.txt$/\1/p'
}

_cyclestatctl_takes_value() {
	[[ $1 =~ ^--?[a-z-]+$ && $help =~ \ $1(,\ --[a-z-]+)?[\ =][A-Za-z] ]]
}

_cyclestatctl_value() {
	case $verb$prev in
	diff--format) _cyclestatctl_choose table markdown json html ;;
	history--format) _cyclestatctl_choose table json ;;
	slow--format) _cyclestatctl_choose table json trace ;;
	*--since | *--until | *-[SU]) _cyclestatctl_choose now today yesterday ;;
	*--format) _cyclestatctl_choose table tree histogram cacao html json csv folded pprof prometheus hdr ;;
	*--buckets) _cyclestatctl_choose 3 10 20 40 ;;
	dump--by) _cyclestatctl_choose process program thread ;;
	*--by) _cyclestatctl_choose process program ;;
	*--budget) _cyclestatctl_choose 1 5 20 none ;;
	*--clock) _cyclestatctl_choose auto cycles cycles:u cputicks ticks ;;
	*--statistic) _cyclestatctl_choose p50 p75 p90 p95 p99 p99.9 min max mean trimmed total ;;
	*--stat | *--exclude) _cyclestatctl_offer < <(_cyclestatctl_names stat) ;;
	*-p | *--pid) _pids ;;
	*-o | *--output | *file) _filedir ;;
	esac
}

# Gives the place in COMP_WORDS at which the command to be measured begins, if it has.
_cyclestatctl_command_start() {
	local i
	for ((i = 2; i <= COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i - 1]} == -- ]]; then
			echo "$i"
			return
		fi
		# run needs no --. Bash splits words at = and :, as in --clock=cycles:u.
		if [[ $verb == run && ${COMP_WORDS[i]} != [-=:]* && ${COMP_WORDS[i - 1]} != [=:] ]] &&
			! _cyclestatctl_takes_value "${COMP_WORDS[i - 1]}"; then
			echo "$i"
			return
		fi
	done
}

_cyclestatctl() {
	local cur prev words cword split verb help start
	_init_completion -s -n : || return

	if ((cword == 1)); then
		_cyclestatctl_offer < <(_cyclestatctl_help | sed -En 's/^  ([a-z]+) .*/\1/p')
		[[ $cur != -* ]] || _cyclestatctl_choose --help --version
		return
	fi

	verb=${words[1]}
	help=$(_cyclestatctl_help "$verb" | grep -E '^ +-')
	[[ $verb != run && $verb != attach ]] || start=$(_cyclestatctl_command_start)
	if [[ -n ${start:-} ]]; then
		_command_offset "$start"
	elif $split || _cyclestatctl_takes_value "$prev"; then
		_cyclestatctl_value
	elif [[ $cur == -* ]]; then
		_cyclestatctl_offer < <(grep -oE -- '--[a-z][a-z-]+' <<<"$help --help" | sort -u)
	elif [[ $verb == diff ]]; then
		_filedir
	elif [[ $verb == dump || $verb == top || $verb == history || $verb == slow || $verb == reset ]]; then
		_cyclestatctl_offer < <(_cyclestatctl_names program && _cyclestatctl_pids)
	fi
}

complete -F _cyclestatctl cyclestatctl
