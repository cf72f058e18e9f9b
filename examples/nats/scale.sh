#!/bin/sh
# Sends a request with the nats CLI and prints its result. Running it again with the same id changes nothing more.
#
#   scale.sh demo job-812 '{"action":"add","count":2}'
set -eu
[ $# = 3 ] || { echo "usage: $0 GROUP ID REQUEST" >&2 && exit 2; }
group=$1 id=$2 request=$3 source=${SCALER_SOURCE:-default}

# Any other id or source stands in the result's subject as a hash, which the Node example shows.
for name in "$group" "$id" "$source"; do
	case $name in
	'' | *[!A-Za-z0-9_-]*) echo "use only letters, digits, _ and - in a group, an id or a source" >&2 && exit 2 ;;
	esac
done
# Either would give the result another id than the one that is waited for below.
if printf '%s' "$request" | grep -Eiq '"(id|dryRun)"[[:space:]]*:'; then
	echo "leave id and dryRun out of the request" >&2 && exit 2
fi

# The two headers make the body a CloudEvent's data, and give it its id. The reply is JetStream's acknowledgement.
ack=$(nats request "scale.request.$group.$source" "$request" --raw --no-templates -H ce-specversion:1.0 -H "ce-id:$id") || exit 3
case $ack in
'' | *'"error"'*) echo "the request was not stored: ${ack:-no stream answered}" >&2 && exit 3 ;;
esac

# This reads the stream from its start, so it finds a result that is already there.
result=$(nats subscribe "scale.result.$group.$source.$id.*" --stream SCALE_RESULTS --all --count 1 --raw) || exit 3
printf '%s\n' "$result"
printf '%s' "$result" | grep -q '"type":"scale.request.completed"'
