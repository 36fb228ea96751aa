#!/bin/bash
# Runs in the guest, and serves the tests over the second serial port.
# A request is a line with a script in base64. The answer is a line with its status and its output, also in base64.
exec <>/dev/ttyS1 >&0
stty raw -echo
export HOME=/root LANG=C.UTF-8 SYSTEMD_PAGER=
unset INVOCATION_ID JOURNAL_STREAM
echo ready
while read -r request; do
	# A file, since what the script leaves running would hold a pipe open.
	rm -f /run/agent.out
	setsid --wait bash -e -c "$(base64 -d <<<"$request")" </dev/null >>/run/agent.out 2>&1
	echo "$? $(base64 -w0 /run/agent.out)"
done
