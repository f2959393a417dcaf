package proc

import (
	"context"
	"errors"
	"fmt"

	sockets "github.com/shirou/gopsutil/v4/net"
	"golang.org/x/sys/unix"
)

const stateZombie = 5 // SZOMB in sys/proc.h

func lookUp(pid int) (entry, error) {
	// The slice form answers a missing pid with no rows, and the single form with EIO.
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil {
		return entry{}, err
	}
	if len(rows) == 0 {
		return entry{}, ErrGone
	}
	return entryOf(rows[0]), nil
}

func processTable() ([]entry, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]entry, len(rows))
	for i, row := range rows {
		table[i] = entryOf(row)
	}
	return table, err
}

func entryOf(row unix.KinfoProc) entry {
	start := row.Proc.P_starttime
	return entry{
		Ref:    Ref{PID: int(row.Proc.P_pid), Start: fmt.Sprintf("%d.%06d", start.Sec, start.Usec)},
		parent: int(row.Eproc.Ppid), group: int(row.Eproc.Pgid), zombie: row.Proc.P_stat == stateZombie,
	}
}

// startedWith returns the arguments and environment that pid began with, as entries that end in a zero byte.
// The kernel leaves out the environment of Apple's restricted programs.
func startedWith(pid int) ([]byte, error) { return unix.SysctlRaw("kern.procargs2", pid) }

// tcpSockets runs lsof. The library's cheaper call, without user ids, only fails on macOS.
func tcpSockets(ctx context.Context) ([]sockets.ConnectionStat, error) {
	return sockets.ConnectionsWithContext(ctx, "tcp")
}

// awaitExitNotice returns when the process ends, or ctx does.
// It blocks a thread, since Go's poller also asks to write, which a kqueue refuses.
func (r Ref) awaitExitNotice(ctx context.Context) error {
	queue, err := unix.Kqueue() // No child inherits one.
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(queue) }()
	if _, err := unix.Kevent(queue, []unix.Kevent_t{
		{Ident: uint64(r.PID), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT},
		{Filter: unix.EVFILT_USER, Flags: unix.EV_ADD},
	}, nil, nil); err != nil {
		return err
	}
	if gone, _ := r.gone(); gone { // The pid may have been reused before it was watched.
		return nil
	}
	woken := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(woken)
		_, _ = unix.Kevent(queue, []unix.Kevent_t{{Filter: unix.EVFILT_USER, Fflags: unix.NOTE_TRIGGER}}, nil, nil)
	})
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Kevent(queue, nil, make([]unix.Kevent_t, 1), nil)
	}
	if !stop() {
		<-woken // Once closed, the descriptor could be another's.
	}
	return err
}
