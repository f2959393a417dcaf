package proc

import (
	"os/exec"
	"sync"
	"syscall"
)

// watchdog removes its arguments and kills its process group, when its stdin closes.
const watchdog = `read -r _; [ $# = 0 ] || /bin/rm -rf "$@"; kill -KILL 0`

// StartTethered starts cmd in a process group that cannot outlive us, even if we are killed. Nor can its scratch folders.
// cut kills the group now. The caller still waits for cmd.
func StartTethered(cmd *exec.Cmd, scratch ...string) (cut func(), err error) {
	leader := exec.Command("/bin/sh", append([]string{"-c", watchdog, "simlock"}, scratch...)...)
	leader.Env, leader.Dir, leader.SysProcAttr = []string{}, "/", &syscall.SysProcAttr{Setpgid: true}
	tether, err := leader.StdinPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		return nil, err
	}
	cut = sync.OnceFunc(func() {
		_ = tether.Close()
		_ = leader.Wait() // It has killed itself.
	})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		cut()
		return nil, err
	}
	return cut, nil
}

// Status is how a shell reports the end of a command that has been waited for.
func Status(cmd *exec.Cmd) int {
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}
