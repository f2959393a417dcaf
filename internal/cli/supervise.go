package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/proc"
)

// stopGrace is how long a command gets between SIGTERM and SIGKILL.
const stopGrace = 5 * time.Second

// supervise runs the command until it ends, or until it may no longer use its device.
func (a *app) supervise(ctx context.Context, holder *client.Holder, grant api.Grant, guard *guard, signals <-chan os.Signal, options *runOptions, argv []string) error {
	a.grantNotices(grant)
	if options.shareADB {
		stopSharing, err := shareADB(ctx, grant)
		if err != nil {
			return err
		}
		defer stopSharing()
	}
	env, err := a.fencedEnvironment(grant)
	if err == nil {
		err = errors.Join(env.enter(), a.settled.environment().enter())
	}
	if err != nil {
		return err
	}
	// It stays in our process group, and so keeps the terminal and the shell's job control.
	cmd := exec.Command(argv[0], argv[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // The user put that folder on PATH, and a shell would run it.
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	guard.cover(ward{LeaseID: grant.Lease.ID})
	if err := cmd.Start(); err != nil {
		return a.cannotRun(argv[0], err)
	}
	command, _ := proc.Find(cmd.Process.Pid) // It may be over already.
	guard.cover(ward{Ref: command})
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait()
	}()

	for bound, held := ctx.Done(), holder.Done(); ; {
		select {
		case sig := <-signals:
			if !fromTerminal(sig) {
				_ = cmd.Process.Signal(sig)
			}
		case <-bound:
			bound = nil
			command.StopTree(stopGrace)
		case <-held:
			if held = nil; lost(holder) != nil {
				command.StopTree(stopGrace)
			}
		case <-ended:
			return a.commandEnded(holder, proc.Status(cmd))
		}
	}
}

// lost says how a holder lost its lease, if it has. Saving the device as a baseline is no loss.
func lost(holder *client.Holder) *client.LostError {
	if await.Closed(holder.Done()) {
		if loss, ok := errors.AsType[*client.LostError](holder.Err()); ok && loss.Reason != api.ReasonSaved {
			return loss
		}
	}
	return nil
}

func (a *app) commandEnded(holder *client.Holder, status int) error {
	loss := lost(holder)
	if status != 0 { // A command that lost its device can outrun the news.
		ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
		defer cancel()
		loss = holder.Lost(ctx)
	}
	if loss != nil && loss.Reason != api.ReasonSaved {
		return a.leaseLost(loss)
	}
	return exit(status)
}

// fromTerminal reports whether the terminal has sent the signal to the command as well.
// Many programs take a second Ctrl-C as an order to skip their clean-up.
func fromTerminal(sig os.Signal) bool {
	if sig != syscall.SIGINT && sig != syscall.SIGQUIT {
		return false
	}
	tty, err := os.Open("/dev/tty") // Our own streams may all be redirected.
	if err != nil {
		return false
	}
	defer func() { _ = tty.Close() }()
	foreground, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == unix.Getpgrp()
}

// cannotRun exits as a shell does.
func (a *app) cannotRun(name string, err error) error {
	status := 126
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		status = 127
	}
	a.fail(api.Errorf(api.Usage, "cannot run %s: %v; give a program and its arguments after --, and use sh -c for shell syntax", strconv.Quote(name), cmp.Or(errors.Unwrap(err), err)))
	return exit(status)
}
