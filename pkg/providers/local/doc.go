// Package local is the provider whose nodes are files. With start and stop commands it drives anything that a
// command can start: processes, containers, virtual machines. It runs on Linux and macOS.
//
//	accounts:
//	  dev: {provider: local, dir: ./nodes}
//	groups:
//	  runners:
//	    account: dev
//	    max: 10
//	    spec:
//	      start: docker run -d --name "$SCALER_NODE_ID" my-runner
//	      stop: docker rm -f "$SCALER_NODE_ID"
//
// # Files
//
// Each node is one file, <dir>/<group>/<node id>.json, and scaler puts nothing else in that folder. Delete a file
// and the node is gone, without its stop command. Drop one in, even {}, and there is a ready node with the file's
// name as its id; it may give "name", "instanceType", "zone" and "addresses". Other file types and names that begin
// with a dot are ignored. A .json file that cannot be read fails the group's list, with an error that names it.
//
// Bookkeeping and the commands' output are under <dir>/.scaler/. What concerns no live node goes after 30 days.
//
// # Spec
//
//	instanceType  a name for the size of node
//	bootTime      how long a new node is pending
//	stock         sold out beyond this many live nodes of this instanceType in the group; unlimited if absent
//	failCreates   the group's first so many creates fail and can be retried, counted across workers and restarts
//	start         a command that starts the node
//	stop          a command that stops it
//
// # Commands
//
// Commands run through sh -c, in the worker's working folder and with its environment, less every variable whose
// name begins with SCALER_. Values reach them only in these variables:
//
//	SCALER_ACCOUNT        the account's name
//	SCALER_GROUP          the group's name
//	SCALER_NODE_ID        the node's id
//	SCALER_NODE_NAME      the node's name
//	SCALER_NODE_FILE      the absolute path of the node's file
//	SCALER_NODE_DIR       a folder of the node's own, in which start can leave things for stop
//	SCALER_INSTANCE_TYPE  the instanceType that the node was made with
//	SCALER_STEP           the key of the step that made the node; empty for a file that was dropped in
//
// Where the group has checkIn, start also gets SCALER_NODE_URL and SCALER_NODE_TOKEN. Stop gets neither: the token
// is written nowhere, so it is not to be had by then.
//
// Commands need /bin/sh, and sh, mv, rm, sync and sleep on the PATH.
//
// A command outlives the worker that began it: once a node's file exists its start runs, and once its stop has
// succeeded the file goes, whatever becomes of the worker. A command's output goes to a log file, which errors name
// but never quote.
//
// Start runs at most once for a node, and must exit: leave a daemon in the background. The node is pending until
// start has exited with 0 and bootTime has passed. If start exits otherwise, or is killed, the node has failed.
//
// Stop is always the command of the current spec. It runs for every node that is removed, also one that failed or
// was dropped in, so it should succeed when there is nothing to stop. The node's file goes only once stop has exited
// with 0; otherwise the node stays and stop is tried again. A node never has two stops running, and one that has run
// for 10 minutes is ended. A start that is still running is ended first. To end a command, its process group gets
// SIGTERM, and SIGKILL once the command has exited or 10 seconds have passed.
//
// # Guarantees
//
// Any number of workers on one host may share a dir, and any of them may be killed or frozen at any moment: none
// holds a lock, no half-written file is seen and stock is never exceeded. For 30 days a repeated or late create
// makes no second node and brings back none that has gone.
//
// The dir must be on one local file system that has symbolic links and, for commands, named pipes. Where it ignores
// letter case, group names must differ by more than that. Node files survive a power cut; a command's record from
// the last seconds before one may not, and its node then shows as failed or the command runs again.
package local
