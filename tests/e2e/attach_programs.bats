# Whole programs, patched all over. SEEDS=100 tries more of the generated ones.
load ../harness
load attach

setup() {
	require_patcher
}

# The output is the same with every function patched, and again while the budget patches some out.
survives() {
	is_unchanged --budget none -- "$@"
	jq -e '[.entries[].stats[]] | length > 50' out.json
	is_unchanged --budget 0.1 -- "$@"
}

@test "sqlite3" {
	survives sqlite3 -init /dev/null :memory: 'create table t(a, b);
		with recursive n(i) as (select 1 union all select i + 1 from n limit 20000)
		insert into t select i * 7919 % 1000, printf("%x-%.2f", i, i / 3.0) from n;
		create index i on t(b); select a, count(*), max(b) from t group by a order by 3;'
	jq -e '.entries[0].stats | any(.partial)' out.json
}

@test "Lua, with its errors and coroutines" {
	survives lua5.4 -e 'local t = {}
		local next_square = coroutine.wrap(function() for i = 1, 1e9 do coroutine.yield(i * i) end end)
		for i = 1, 20000 do t[i] = select(2, pcall(error, ("%x"):format(next_square()), 0)) end
		table.sort(t) print(table.concat(t, " "))'
}

@test "zstd on two threads" {
	survives zstd -T2 -B512K -7 --stdout "$(library_of cyclestatctl libc.so.6)"
}

@test "openssl, with its assembly" {
	for command in 'dgst -sha512' 'dgst -sha3-256' 'enc -aes-128-ctr -K 01 -iv 02 -in'; do
		# shellcheck disable=SC2086 # It is several words.
		survives openssl $command "$PROGRAMS/probed"
	done
	cyclestatctl attach -o out.json EVP_DigestUpdate -- openssl dgst -sha256 "$PROGRAMS/probed"
	holds EVP_DigestUpdate '.count > 0 and .dropped == {}'
}

@test "Python, with modules that it loads later" {
	survives /usr/bin/python3 -c 'import decimal, json, zlib
print(zlib.crc32(json.dumps([str(decimal.Decimal(i).sqrt()) for i in range(5000)]).encode()))'
}

@test "a program in Go is refused" {
	command -v promtool >/dev/null || skip "needs promtool"
	run -1 cyclestatctl attach -- promtool --version
	[[ $output == *"it is built with Go"* ]]
}

# Debian's redis-server is a link to this file, which does as its name says.
@test "Redis" {
	ln -s "$(command -v redis-check-rdb)" redis-server
	for budget in none 0.1; do
		spawn cyclestatctl attach -o out.json --budget "$budget" -- \
			./redis-server --port 0 --unixsocket socket --dbfilename "$budget.rdb" >log 2>&1
		eventually redis_answers
		redis-benchmark -s socket -q -n 5000 -P 50 -t incr,lpush >/dev/null
		[ "$(redis-cli -s socket eval 'return redis.call("llen", "mylist")' 0)" = 5000 ]
		redis-cli -s socket bgsave
		eventually test -s "$budget.rdb"
		redis-cli -s socket shutdown nosave
		wait $!
		redis-check-rdb "$budget.rdb" >/dev/null
		[[ $budget != none ]] || holds incrCommand '.count == 5000'
	done
}

@test "counts equal callgrind's" {
	python3 "$SOURCE_DIR/tests/programs/generate.py" 0 >app.c
	compile -O1 app.c -o app
	is_unchanged --budget none -- ./app
	valgrind -q --tool=callgrind --compress-strings=no --callgrind-out-file=profile ./app >/dev/null
	awk -F"[=' ]" '$1 == "cfn" { name = $2 } $1 == "calls" { calls[name] += $2 }
		END { for (name in calls) print name, calls[name] }' profile >expected
	(($(generated_counts | wc -l) > 40))
	run ! grep -vxFf expected <(generated_counts)
}

@test "generated programs run and count as before, however they are built" {
	local builds=(
		'gcc -O0' 'gcc -O1 -fno-pie -no-pie' 'gcc -O2 -fcf-protection' 'gcc -O3 -flto'
		'gcc -Os' 'clang -O0' 'clang -O1 -fcf-protection' 'clang -O2 -fno-pie -no-pie'
		'clang -O3 -flto' 'gcc -O2 -mcmodel=large' 'gcc -O2 -fno-omit-frame-pointer'
	) seed
	for ((seed = 1; seed <= ${SEEDS:-${#builds[@]}}; seed++)); do
		echo "seed $seed: ${builds[seed % ${#builds[@]}]}"
		python3 "$SOURCE_DIR/tests/programs/generate.py" "$seed" >app.c
		${builds[seed % ${#builds[@]}]} -w app.c -o app
		is_unchanged --budget none -- ./app
		(($(generated_counts | wc -l) > 15))
		run ! grep -vxFf plain <(generated_counts)
		strip app
		is_unchanged --budget none -- ./app
	done
}
