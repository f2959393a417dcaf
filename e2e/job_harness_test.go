package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/simlock/simlock/internal/must"
	"github.com/simlock/simlock/internal/proc"
)

// transcript is a stream's output so far.
type transcript struct {
	mu   sync.Mutex
	text []byte
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	return len(p), nil
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}

// job is a command in a process group of its own.
type job struct {
	*exec.Cmd
	host           *host
	stdout, stderr transcript
	done           chan struct{}
}

// command prepares a program, to be adjusted and then started.
func (h *host) command(program string, args ...string) *job {
	j := &job{Cmd: exec.Command(program, args...), host: h, done: make(chan struct{})}
	j.Env, j.Dir, j.Stdout, j.Stderr, j.WaitDelay = h.env, h.dir, &j.stdout, &j.stderr, time.Second
	j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return j
}

func (j *job) start() *job {
	j.host.Helper()
	started := make(chan error, 1)
	run := func() error {
		started <- j.Start()
		return j.Wait()
	}
	go func() {
		defer close(j.done)
		if j.Stdout == &j.stdout {
			started <- proc.Collect(j.Cmd, run) // Heard only if it fails before the start.
		} else {
			_ = run()
		}
	}()
	must.Succeed(j.host, <-started)
	j.host.Cleanup(func() {
		select {
		case <-j.done:
		default:
			_ = syscall.Kill(-j.Process.Pid, syscall.SIGKILL)
			<-j.done
		}
	})
	return j
}

// wait returns the exit status, which is -1 after a fatal signal.
func (j *job) wait() int {
	j.host.Helper()
	select {
	case <-j.done:
	case <-time.After(patience):
		j.host.Fatalf("gave up waiting for %s", j)
	}
	if strings.Contains(j.stderr.String(), "DATA RACE") {
		j.host.Errorf("a race in %s", j)
	}
	return j.ProcessState.ExitCode()
}

func (j *job) String() string {
	return fmt.Sprintf("%q\nstdout: %.3000s\nstderr: %.3000s", j.Args[1:], &j.stdout, &j.stderr)
}

// exits waits, and checks the status and that stderr has each of some texts.
func (j *job) exits(status int, inStderr ...string) *job {
	j.host.Helper()
	if got := j.wait(); got != status {
		j.host.Fatalf("exit status %d, want %d, from %s", got, status, j)
	}
	for _, text := range inStderr {
		if !strings.Contains(j.stderr.String(), text) {
			j.host.Fatalf("stderr lacks %q in %s", text, j)
		}
	}
	return j
}

// says waits until stdout or stderr has a text.
func (j *job) says(text string) *job {
	j.host.Helper()
	j.host.eventually(fmt.Sprintf("%q says %q", j.Args[1:], text), func() bool {
		ended := false
		select {
		case <-j.done:
			ended = true
		default:
		}
		said := strings.Contains(j.stdout.String()+j.stderr.String(), text)
		if ended && !said {
			j.host.Fatalf("ended without saying %q: %s", text, j)
		}
		return said
	})
	return j
}

// start starts simlock.
func (h *host) start(args ...string) *job {
	h.Helper()
	return h.command(binary, args...).start()
}

// run runs simlock to its end, whatever its status.
func (h *host) run(args ...string) *job {
	h.Helper()
	j := h.start(args...)
	j.wait()
	return j
}

// ok runs simlock, which must succeed, and returns its stdout.
func (h *host) ok(args ...string) string {
	h.Helper()
	return h.run(args...).exits(0).stdout.String()
}
