#!/bin/sh
# Saves the sample of a new state format: testdata/save-state.sh ./guard testdata/format-N
# It needs Linux, redis-server and the right to make namespaces, which keep this machine's name and user out of the sample.
set -eu
if [ $$ != 1 ]; then
	mkdir "$2"
	exec unshare --map-root-user --uts --pid --fork --mount-proc env -i PATH=/usr/bin:/bin TZ=UTC sh "$0" "$(realpath "$1")" "$(realpath "$2")"
fi
binary=$1 sample=$2
hostname db1
cd /
unset OLDPWD
guard() { GUARD_CONFIG= "$binary" --state-dir "$sample/state" "$@"; }

live() {
	guard run --key backup --cooldown 3650d --failure-cooldown 0 -- false || :
	for _ in 1 2 3; do guard run -q -E 0 --key backup --cooldown 3650d --failure-cooldown 0 -- true; done
	for _ in 1 2 3; do guard run -q -E 0 --key api --limit 2/3650d --limit 9/1s --concurrency unlimited -- true; done
	guard run --key paced --rate 1/1000d --burst 1 -- true
	guard run --key daily --once-per day --timeout 1h -- true
	guard run --key '日本語/../x y' --timeout 10ms -- sleep 9 || :
	guard pause '日本語/../x y'
	guard run --key crashed --lease 1s -c 'kill -9 $PPID' || :

	guard schedule --no-worker --in 0 --key succeeded -c 'echo out; echo err >&2'
	guard schedule --no-worker --in 0 --key failed --retry 1 --retry-delay 0 -c 'exit 3'
	guard schedule --no-worker --in 0 --key expired --expire 1ms -- true
	guard cancel "$(guard schedule --no-worker --in 1h --key cancelled -- true)"
	guard worker --until-idle
	guard schedule --no-worker --in 3650d --key later -- true
	(
		umask 027
		SAVED=value guard schedule --no-worker --in 0 --key due "$@" --timeout 1h --on-success 'echo hook' -- \
			sh -c 'echo "$SAVED $1"' sh "$(printf 'a b\377')"
	)
	format_2
	format_3
}

# What only format 2 can hold.
format_2() {
	guard run --key tokens --limit 1000000/3650d --cost 600000 --and-key account --rate 1/1000d -- true
	guard run --key logged --log --expect-every 3650d --failure-cooldown 1000d..2000d -c 'echo out; echo err >&2; exit 3' || :
	guard run --key shared --join --once-per 6h -- echo token >/dev/null
	first=$(echo input | guard schedule --no-worker --in 0 --key first --keep-stdin --success-exit 3 -c 'cat; exit 3')
	guard schedule --no-worker --after "$first" --key dependant -- echo after
}

# What only format 3 can hold.
format_3() {
	guard acquire --key deploy --owner pipeline-7 --for 3650d >/dev/null
	guard run --key item --once-per forever -- true
	guard run --key alerted --alert false -- false || :
	guard run --once-per forever --env SET=value -c true
	guard schedule --no-worker --in 0 --key table --replace --env SET=value --dir /usr --shell 'sh -e' -c 'echo "$SET $PWD"'
}

live
# Git keeps no FIFO, and the reserve is only zeros.
find "$sample/state" \( -type p -o -path '*/reserve/space' \) -delete

socket=$(mktemp -d)/redis
redis-server --port 0 --unixsocket "$socket" --save '' --appendonly yes --dir "${socket%/*}" >/dev/null &
until [ -S "$socket" ]; do sleep 0.1; done
GUARD_REDIS=unix://$socket GUARD_QUEUE_SECRET=fleet-secret live --env SAVED
# Each line is a command that makes one key again, with no time to live.
redis-cli -s "$socket" --raw EVAL '
	local lines, keys = {}, redis.call("KEYS", "*")
	table.sort(keys)
	for i, key in ipairs(keys) do
		local command = {"ZADD", key}
		if redis.call("TYPE", key).ok == "hash" then
			command = {"HSET", key, unpack(redis.call("HGETALL", key))}
		else
			for _, job in ipairs(redis.call("ZRANGE", key, 0, -1)) do
				command[#command + 1] = redis.call("ZSCORE", key, job)
				command[#command + 1] = job
			end
		end
		lines[i] = cjson.encode(command)
	end
	return lines' 0 >"$sample/redis.jsonl"
rm -r "${socket%/*}"
# By then the lease of the run that crashed is over.
date -u -d '+2 seconds' +%FT%TZ >"$sample/saved-at"
