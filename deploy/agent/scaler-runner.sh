#!/bin/sh
# The agent's job under a connector. The first line of the bootstrap data names a runner, which reads the rest.
trap 'kill $! 2>/dev/null; exit 143' TERM
# A runner that cannot start is tried for 5 minutes. Otherwise its job would use up one new machine after another.
for _ in 1 2 3 4 5 6 7 8 9 10; do
	began=$(date +%s)
	{ read -r kind && exec sh "$(dirname "$0")/runners/${kind##*/}.sh" run; } <"$SCALER_BOOTSTRAP_FILE" &
	wait $!
	status=$?
	[ $status -gt 0 ] && [ $status -lt 128 ] && [ $(($(date +%s) - began)) -lt 60 ] || break
	sleep 30 &
	wait $!
done
exit $status
