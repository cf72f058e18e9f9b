#!/bin/sh
# install: adds GitHub's runner and a user for it. run: takes one job, with the JIT config on standard input.
set -eu
user=${GH_RUNNER_USER:-github-runner} dir=${GH_RUNNER_DIR:-/opt/github-runner}

case $1 in
install)
	export DEBIAN_FRONTEND=noninteractive
	echo 'DPkg::Lock::Timeout 300;' >/etc/apt/apt.conf.d/90scaler
	apt-get -q update
	apt-get -qy install --no-install-recommends ca-certificates git
	# GitHub gives no jobs to an old release.
	site=https://github.com/actions/runner/releases
	v=${GH_RUNNER_VERSION:-$(curl -fsSIL --retry 5 -o /dev/null -w '%{url_effective}' $site/latest)}
	v=${v##*v} arch=$(dpkg --print-architecture | sed s/amd64/x64/)
	mkdir -p "$dir"
	cd "$dir"
	curl -fsSL --retry 5 -o runner.tgz "$site/download/v$v/actions-runner-linux-$arch-$v.tar.gz"
	tar xzf runner.tgz
	rm runner.tgz
	bin/installdependencies.sh
	id "$user" >/dev/null 2>&1 || useradd -d "$dir" -s /bin/bash "$user"
	chown -R "$user:" .
	;;
run)
	cd "$dir"
	read -r ACTIONS_RUNNER_INPUT_JITCONFIG || [ -n "$ACTIONS_RUNNER_INPUT_JITCONFIG" ]
	export ACTIONS_RUNNER_INPUT_JITCONFIG HOME="$dir" USER="$user" RUNNER_MANUALLY_TRAP_SIG=1
	exec </dev/null
	[ "$(id -un)" = "$user" ] && exec ./run.sh
	exec setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups ./run.sh
	;;
*) echo "usage: $0 install|run" >&2 && exit 2 ;;
esac
