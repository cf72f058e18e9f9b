#!/bin/sh
# Usage: slurm.sh install | run
# You provide /etc/slurm/slurm.conf, or --conf-server in /etc/default/slurmd.
set -eu
case ${1-} in
install)
	export DEBIAN_FRONTEND=noninteractive
	apt-get update -qq
	apt-get install -qq -o DPkg::Lock::Timeout=300 -o DPkg::Options::=--force-confold slurmd slurm-client
	# A CI job may get this machine.
	systemctl disable --now slurmd munge
	;;
run)
	read -r name
	# The package has made the file, with the owner and mode that munge wants.
	if read -r key && [ -n "$key" ]; then echo "$key" | base64 -d >"${MUNGE_KEY_FILE:-/etc/munge/munge.key}"; fi
	${MUNGE_START:-systemctl restart munge}
	[ ! -r /etc/default/slurmd ] || . /etc/default/slurmd
	show() { scontrol -a show node "$name"; }
	# A spare could register, and be sent a job, before Slurm has its address.
	for _ in 1 2 3 4 5; do
		hostname -I | grep -qwF "$(show | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p')" && break
		sleep 1
	done
	# Without -b, Slurm ignores a spare, which booted before the resume.
	slurmd -D -b -N "$name" ${SLURMD_OPTIONS-} &
	slurmd=$!
	set +e
	# A lost suspend must not keep the machine. Silence from Slurm means nothing.
	(
		trap 'kill $! 2>/dev/null; exit' TERM
		until sleep "${SLURM_POLL_SECONDS:-60}" & wait $!
			show | grep -Eq '^ *State=[^ ]*POWERED_DOWN|^Node .* not found'
		do :; done
		kill $slurmd
	) &
	trap 'kill $slurmd $! 2>/dev/null' EXIT
	trap 'exit 143' INT TERM
	wait $slurmd
	;;
*) echo "usage: $0 install | run" >&2; exit 2 ;;
esac
