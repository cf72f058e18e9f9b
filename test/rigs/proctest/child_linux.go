package proctest

import "syscall"

// childAttributes has the kernel kill the child if this process dies without cleaning up, as on a test timeout.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
