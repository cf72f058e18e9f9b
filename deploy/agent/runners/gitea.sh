#!/bin/sh
# install: adds Gitea's runner and a user for it. run: takes one job, as the runner whose .runner file is on standard input.
set -eu
version=1.0.8 user=${GITEA_RUNNER_USER:-gitea-runner}

case $1 in
install)
	export DEBIAN_FRONTEND=noninteractive
	apt-get -o DPkg::Lock::Timeout=300 -q update
	apt-get -o DPkg::Lock::Timeout=300 -qy install --no-install-recommends ca-certificates git nodejs
	url=https://dl.gitea.com/gitea-runner/$version/gitea-runner-$version-linux-$(dpkg --print-architecture)
	curl -fsSL --retry 5 -o /usr/local/bin/gitea-runner "$url"
	chmod 755 /usr/local/bin/gitea-runner
	id "$user" >/dev/null 2>&1 || useradd -m -s /bin/bash "$user"
	;;
run)
	HOME=$(mktemp -d "${GITEA_RUNNER_DIR:-/var/tmp}/gitea-runner.XXXXXX")
	export HOME USER="$user"
	cd "$HOME"
	cat >.runner
	# A cache would die with the machine. A fetch that times out loses the job that Gitea has given it.
	echo '{cache: {enabled: false}, runner: {fetch_timeout: 2m}}' >config.yaml
	set -- gitea-runner daemon --config config.yaml
	[ "$(id -un)" = "$user" ] && exec "$@"
	chown -R "$user:" .
	exec setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups "$@"
	;;
esac
