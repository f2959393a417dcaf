package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	sockets "github.com/shirou/gopsutil/v4/net"
	"golang.org/x/sys/unix"
)

// bootID tells equal start ticks of different boots apart. Unlike a start time worked out
// from the wall clock, the pair does not move when the clock is set.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id))
})

func lookUp(pid int) (entry, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return entry{}, ErrGone
	}
	if err != nil {
		return entry{}, err
	}
	// The name before these fields may itself hold spaces and brackets.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 {
		return entry{}, fmt.Errorf("process %d has an unreadable stat file", pid)
	}
	parent, _ := strconv.Atoi(fields[1])
	group, _ := strconv.Atoi(fields[2])
	// The state is the first thread's. Until the others have gone too, the process holds its ports and locks.
	lastThread := fields[17] == "1" || fields[17] == "0"
	return entry{
		Ref:    Ref{PID: pid, Start: bootID() + "/" + fields[19]},
		parent: parent, group: group, zombie: fields[0] == "Z" && lastThread || fields[0] == "X",
	}, nil
}

func processTable() ([]entry, error) {
	names, err := os.ReadDir("/proc")
	var table []entry
	for _, name := range names {
		if pid, err := strconv.Atoi(name.Name()); err == nil {
			if e, err := lookUp(pid); err == nil {
				table = append(table, e)
			}
		}
	}
	return table, err
}

// startedWith returns the environment that pid began with, as entries that end in a zero byte.
func startedWith(pid int) ([]byte, error) {
	return os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
}

func tcpSockets(ctx context.Context) ([]sockets.ConnectionStat, error) {
	return sockets.ConnectionsWithoutUidsWithContext(ctx, "tcp")
}

// awaitExitNotice returns when the process ends, or ctx does.
func (r Ref) awaitExitNotice(ctx context.Context) error {
	fd, err := unix.PidfdOpen(r.PID, unix.PIDFD_NONBLOCK)
	if err != nil {
		return err
	}
	notifier := os.NewFile(uintptr(fd), "exit notifier")
	defer func() { _ = notifier.Close() }()
	defer context.AfterFunc(ctx, func() { _ = notifier.SetReadDeadline(time.Now()) })()
	raw, err := notifier.SyscallConn()
	if err != nil {
		return err
	}
	// The first look also covers a pid that was reused before the notifier was made.
	first := true
	return raw.Read(func(uintptr) bool {
		defer func() { first = false }()
		gone, _ := r.gone()
		return gone || !first
	})
}
