#cloud-config
# User data for a group with checkIn: installs scaler's agent and runs it under systemd. The image needs curl.
write_files:
  - path: /etc/scaler-agent.env
    permissions: "0600"
    content: |
      SCALER_NODE_URL={{scaler.url}}
      SCALER_NODE_TOKEN={{scaler.token}}
      # A command to run once a claim holds the machine, which is then deleted. With none, the agent only checks in.
      SCALER_JOB=

  - path: /etc/systemd/system/scaler-agent.service
    content: |
      [Unit]
      Description=scaler agent
      Wants=network-online.target
      After=network-online.target
      StartLimitIntervalSec=0

      [Service]
      EnvironmentFile=/etc/scaler-agent.env
      ExecStart=/bin/sh /usr/local/bin/scaler-agent.sh $SCALER_JOB
      StateDirectory=scaler-agent
      Restart=always
      RestartSec=2
      RestartPreventExitStatus=3

      [Install]
      WantedBy=multi-user.target

  - path: /usr/local/bin/scaler-agent.sh
    permissions: "0755"
    content: |
      #!/bin/sh
      # Usage: scaler-agent.sh [COMMAND...]
      #
      # Checks this machine in with scaler for as long as it runs. Given a command, it also waits for a claim, runs the
      # command once with the bootstrap data in the file $SCALER_BOOTSTRAP_FILE, and says done, however the command ends.
      #
      #   SCALER_NODE_URL    the gateway
      #   SCALER_NODE_TOKEN  this node's token
      #   SCALER_NODE_DIR    a folder that outlasts a reboot (default /var/lib/scaler-agent); it gets the file agent.pid
      #
      # Exits with 2 if it is set up wrongly, and with 3 once scaler no longer knows the node.

      say() { echo "scaler-agent: $*" >&2; }
      refuse() { say "$*"; exit 2; }

      # A variable that came from the environment would stay in it.
      unset node_token
      node_token=$SCALER_NODE_TOKEN node_dir=${SCALER_NODE_DIR:-/var/lib/scaler-agent}
      unset SCALER_NODE_TOKEN
      interval=5 refusals=0 answer=200 worker='' sleeper='' private=''

      case $node_token in
      '' | *[!A-Za-z0-9._-]*) refuse "SCALER_NODE_TOKEN holds no token: give the group checkIn" ;;
      esac
      case $SCALER_NODE_URL in
      http://?* | https://?*) ;;
      *) refuse "SCALER_NODE_URL must be the gateway's URL, with http:// or https://" ;;
      esac
      # A machine that cannot do its work must never look ready.
      for program in curl "${1-sh}"; do
      	command -v "$program" >/dev/null || refuse "cannot find $program: install it before the agent starts"
      done
      if ! mkdir -p "$node_dir" || ! echo $$ >"$node_dir/agent.pid"; then
      	refuse "cannot write to $node_dir: name another folder in SCALER_NODE_DIR"
      fi

      # call ROUTE CURL-OPTION... sets $answer to the status, or 000 without a whole reply, and $pause to the seconds to wait.
      call() {
      	route=$1 earlier=$answer
      	shift
      	# echo is built in, so the token is on no command line.
      	reply=$(echo "header = \"Authorization: Bearer $node_token\"" |
      		curl -q -gs -K - -D - -w ' %{http_code}' "$@" "${SCALER_NODE_URL%/}/v1/node/$route") || reply="(curl's error $?) 000"
      	answer=${reply##* }
      	case $answer in
      	"$earlier" | 2??) ;;
      	000) say "$route: no answer ${reply% *}" ;;
      	*) say "$route: HTTP $answer" ;;
      	esac
      	case $answer in
      	401) refusals=$((refusals + 1)) ;;
      	*) refusals=0 ;;
      	esac
      	[ $refusals -lt 5 ] || { say "scaler does not know this node: stopping"; exit 3; }
      	case $reply in
      	*[Rr]etry-[Aa]fter:\ [1-9]*) pause=${reply##*[Rr]etry-[Aa]fter: } pause=${pause%%[!0-9]*} ;;
      	*) pause=5 ;;
      	esac
      	[ "$route $answer" != "check-in 200" ] || interval=$pause
      	# A proxy's error page may ask for a wait that would outlast the node's timeout.
      	[ "$pause" -le "$interval" ] || pause=$interval
      }

      await_claim() {
      	# Without the process that checks in, the machine would be deleted under its job.
      	while kill -0 $$ && true >"$private/bootstrap"; do
      		call 'bootstrap?wait=60s' -m 90 -o "$private/bootstrap"
      		case $answer in
      		200) return ;;
      		204) sleep 1 ;;
      		*) sleep "$pause" ;;
      		esac
      	done
      	exit 1
      }

      work() {
      	# Named after the token, so that an image made from a used machine does not pass for used.
      	begun=$node_dir/begun-$(echo "$node_token" | cksum | tr ' ' -)
      	[ -d "$begun" ] || await_claim
      	if mkdir "$begun" 2>/dev/null; then
      		sync "$node_dir"
      		say "running the job"
      		# A command in the background ignores these signals, which only GNU's env can undo.
      		! env --default-signal=INT,QUIT true 2>/dev/null || set -- env --default-signal=INT,QUIT "$@"
      		SCALER_BOOTSTRAP_FILE=$private/bootstrap "$@" &
      		trap 'kill $!; exit 143' TERM
      		wait $!
      		say "the job exited with $?"
      		trap - TERM
      	else
      		say "not running the job: it was begun before, or $node_dir cannot record that it is"
      	fi
      	rm -rf "$private"
      	while call 'done' -m 20 -d '' -o /dev/null; [ "$answer" != 200 ]; do sleep "$pause"; done
      	say "said done"
      }

      trap 'kill $worker $sleeper 2>/dev/null; rm -rf "$node_dir/agent.pid" ${private:+"$private"}' EXIT
      trap 'exit 143' HUP INT TERM
      if [ $# -gt 0 ]; then
      	private=$(mktemp -d) || refuse "cannot make a folder for the bootstrap data: name a place in TMPDIR"
      	work "$@" &
      	worker=$!
      fi
      while :; do
      	call check-in -m 10 -d '' -o /dev/null
      	# In the background, so that a signal need not wait for it.
      	sleep "$pause" &
      	sleeper=$!
      	wait $sleeper
      	sleeper=''
      	if [ -n "$worker" ] && ! kill -0 "$worker" 2>/dev/null; then
      		ended=$worker worker=''
      		wait "$ended" || exit
      	fi
      done

runcmd:
  # Put your own set-up first: the machine is ready once the agent has checked in.
  - systemctl daemon-reload
  - systemctl enable --now --no-block scaler-agent.service
