# Builds snapshots whose right answers are known.

def bin_of: pow(2; [([., 1] | max | log2 | floor) - 6, 0] | max) as $width
	| (. / $width | floor * $width) as $low | [$low, $low + $width - 1];

def samples($values): ($values | map(floor)) as $whole | {
	count: ($whole | length), sum: ($whole | add // 0), min: ($whole | min), max: ($whole | max),
	bins: ($whole | map(bin_of) | group_by(.) | map(.[0] + [length]))
};

# On a 1 GHz timer, so that a tick is a nanosecond.
def timed($name; $values): {
	name: $name, kind: "time", clock: "cputicks", unit: "ticks", hz: 1e9,
	layout: {type: "log", bits: 6}, dropped: {}
} + samples($values);

# A hundred samples, spread by a tenth each way.
def around($median): [range(100) | $median * (0.902 + . / 500)];

def on_cycles: . + {clock: "cycles", unit: "cycles", hz: null};
def measured($name; $unit; $values):
	timed($name; $values) + {kind: "values", clock: null, unit: $unit, hz: null};
def counter($name; $value): {name: $name, kind: "counter", value: $value};

def process($name; $stats):
	{id: "1-1", pid: 1, uid: 1000, name: $name, state: "exited", dropped: {}, stats: $stats};

def snapshot($entries): {format: "cyclestat", version: 1, by: "process", entries: $entries};

def once($stats): snapshot([process("app"; $stats)]);

# A run for each figure, which is the input of `stats`.
def runs($figures; stats):
	snapshot($figures | to_entries | map(process("app"; .value | stats) + {run: (.key + 1)}));

# Ten figures within 1% of one another.
def steady($figure): [range(10) | $figure * (0.995 + . / 1000)];
