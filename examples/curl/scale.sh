#!/bin/sh
# Sends a request through the gateway and prints its result. Running it again with the same id changes nothing more.
#
#   scale.sh demo job-812 '{"action":"add","count":2}'
set -eu
[ $# = 3 ] || { echo "usage: $0 GROUP ID REQUEST" >&2 && exit 2; }
group=$1 id=$2 request=$3

# curl leaves out a blank header, and each call below would then be another request.
case $id in
*[![:space:]]*) ;;
*) echo "the id must not be empty" >&2 && exit 2 ;;
esac

reply=$(mktemp)
trap 'rm -f "$reply"' EXIT

# The id makes it safe to send again: after a 503, a lost connection, or a 202, which means "stored, no result yet".
# The token goes through standard input, because other users can read a command line.
status=202
while [ "$status" = 202 ]; do
	status=$(printf '%s' "${SCALER_TOKEN:+Authorization: Bearer $SCALER_TOKEN}" |
		curl --silent --show-error --retry 5 --retry-all-errors --output "$reply" --write-out '%{http_code}' \
			--header @- --header "Idempotency-Key: $id" --header 'Content-Type: application/json' --data-raw "$request" \
			"${SCALER_GATEWAY:-http://127.0.0.1:8081}/v1/groups/$group/requests?wait=${SCALER_WAIT:-60s}") || exit 3
done

case $status in
200) cat "$reply" && grep -q '"outcome": *"completed"' "$reply" ;;
4*) cat "$reply" >&2 && exit 2 ;;
*) cat "$reply" >&2 && exit 3 ;;
esac
