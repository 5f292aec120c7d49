# Starting the daemon: its settings, its directory and its units.
load ../harness
load daemon

# With exited-count 2, five exits leave two processes and a total.
keeps_two() {
	start_daemon "$@"
	"$CLIENT" children 5
	is 3 dumped '.entries | length'
	stop_daemon
	rm -r "$CYCLESTAT_DIR"
}

@test "a file gives the same result however it was saved" {
	local text
	for text in 'exited-count = 2\n' '[cyclestatd]\r\nbpf=no\r\n\r\nexited-count=2' \
		'\xef\xbb\xbf  # a comment\rbpf = OFF\r\tExited_Count = "2" # two\r' \
		"; $(printf %0300d 0)\n[Cyclestatd]\n  clock = Ticks\n  exited-count: 2 ; two\n"; do
		printf %b "$text" >conf
		keeps_two --config conf
	done
}

@test "a flag overrides the file" {
	echo 'exited-count = 100' >conf
	keeps_two --exited-count 2 --config conf
}

# refuses TEXT MESSAGE
refuses() {
	printf %b "$1" >conf
	run -2 cyclestatd --config conf
	[[ $output == *"$2"* && ! -e $CYCLESTAT_DIR ]]
}

@test "a bad file is refused with its line" {
	refuses '\n\nclok = ticks\n' "conf:3: 'clok = ticks' is not a setting"
	refuses '# c\nclock = sundial\n' "conf:2: 'clock = sundial' is not auto"
	refuses 'bpf = no\nbpf = yes\n' "conf:2: 'bpf = yes' sets it a second time"
	refuses 'bpf = no\nnonsense\n' 'conf:2: expected NAME = VALUE'
	refuses '[other]\nbpf = no\n' 'conf:2: this is in an unknown section'
	refuses 'exited-count = -1\n' 'is not a number'
	refuses 'file-bytes = 99999999999999G\n' 'is not a size'
	refuses 'counter-group = no-such-group\n' 'is not a group here'
	refuses '\xff\xfeb\0p\0f\0' 'conf:1: this is not plain text'
	refuses "directory = /$(printf %0300d 0)\n" 'conf:1: the line is too long'
}

@test "so are bad flags, and a file that was named but is missing" {
	run -2 cyclestatd --exited-age soon
	[[ $output == *"--exited-age: 'soon' is not a time"* ]]
	run -2 cyclestatd --config missing
	[[ $output == *"cannot read missing"* ]]
	run -2 cyclestatd start
}

@test "the manual describes every setting" {
	local name count=0
	for name in $(cyclestatd --help | sed -n 's/^  --\([a-z-]*\) .*/\1/p' | grep -vx config); do
		grep -q "^.It Ic $name " "$SOURCE_DIR/man/cyclestatd.conf.5"
		count=$((count + 1))
	done
	((count > 10))
}

@test "a directory has one daemon, whose socket goes when it stops" {
	start_daemon
	run -1 cyclestatd
	[[ $output == *"another cyclestatd is running"* ]]
	is 0 samples
	stop_daemon
	is "" ls "$CYCLESTAT_DIR/ipc"
}

@test "a directory with someone's files in it keeps them, and its owner" {
	mkdir "$CYCLESTAT_DIR"
	touch "$CYCLESTAT_DIR"/{notes,1.txt}
	start_daemon --user 3000
	is "$UID" stat -c %u "$CYCLESTAT_DIR"
	is 2 files_in "$CYCLESTAT_DIR"
}

@test "a directory that cannot be used is named, with the remedy" {
	CYCLESTAT_DIR=/cyclestat-denied run -1 as_nobody cyclestatd
	[[ $output == *"cannot use /cyclestat-denied"*CYCLESTAT_DIR* ]]
}

@test "systemd rates the service's exposure at 2.0 or less" {
	command -v systemd-analyze || skip "needs systemd-analyze"
	systemd-analyze security --offline=true --threshold=20 "$BUILD_DIR/systemd/cyclestatd.service"
}
