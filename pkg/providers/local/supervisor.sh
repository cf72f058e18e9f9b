# Runs the command $2 as the job in the folder $1, unless somebody has claimed that job already.
# This shell leads a session of its own, so it outlives the worker and `kill 0` reaches only the job.
#
# It also brings the node's file in from $3 for a start, and deletes it after a stop. A worker judges a step by the files,
# so one that did either itself could die in between, and leave a node that is never started or a stopped one that seems ready.

# Both pipes are open before the claim: a claimed job whose pipes have no reader is dead, never just slow.
exec 3<>"$1/alive" 4<>"$1/cancel"
[ -e "$3" ] || [ -e "$SCALER_NODE_FILE" ] || exit 0
set -C
true >"$1/claim" || exit 0
set +C
# Another send of the step may move the file first.
[ ! -e "$3" ] || mv "$3" "$SCALER_NODE_FILE" 2>>"$1/log" || [ -e "$SCALER_NODE_FILE" ] || exit
# Closing the first stdout tells the worker that the claim is settled.
exec >>"$1/log" 2>&1
# No machine starts before its file is safe.
[ -z "$3" ] || sync "${SCALER_NODE_FILE%/*}"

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
[ "$0 $code" != "scaler-stop 0" ] || rm -f "$SCALER_NODE_FILE"
echo "$code" >"$1/status"
echo finished >&4
wait
