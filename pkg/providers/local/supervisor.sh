# Runs the command $2 as the job in the folder $1, unless somebody has claimed that job already.
# This shell leads a session of its own, so it outlives the worker and `kill 0` reaches only the job.

# Both pipes are open before the claim: a claimed job whose pipes have no reader is dead, never just slow.
exec 3<>"$1/alive" 4<>"$1/cancel"
[ -e "$SCALER_NODE_FILE" ] || exit 0
set -C
true >"$1/claim" || exit 0
set +C
# Closing the first stdout tells the worker that the claim is settled.
exec >>"$1/log" 2>&1

cancelled=
trap 'cancelled=yes' TERM
(
	trap '' TERM
	read -r order <&4 && [ "$order" = cancel ] || exit 0
	kill -s TERM 0
	sleep 10
	kill -s KILL 0
) 3>&- &

[ -n "$cancelled" ] || sh -c "$2" 3>&- 4>&-
code=$?
[ -z "$cancelled" ] || kill -s KILL 0
echo "$code" >"$1/status"
echo finished >&4
wait
