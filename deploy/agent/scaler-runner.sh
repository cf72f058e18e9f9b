#!/bin/sh
# The agent's job under a connector. The first line of the bootstrap data names a runner, which reads the rest.
exec <"$SCALER_BOOTSTRAP_FILE"
read -r kind
case $kind in
'' | *[!a-z]*) echo "scaler-runner: the bootstrap data is no connector's" >&2 && exit 2 ;;
esac
exec sh "$(dirname "$0")/runners/$kind.sh" run
