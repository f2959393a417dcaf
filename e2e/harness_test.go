// Package e2e tests the built binary against real Chromium, real adb and the stand-ins.
package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/adb"
	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/cli"
	"github.com/simlock/simlock/internal/driver/drivertest"
	"github.com/simlock/simlock/internal/must"
	"github.com/simlock/simlock/internal/proc"
)

// patience bounds every wait. It is far above what anything takes, and far below any TTL or backstop.
const patience = 90 * time.Second

var binary string

// envBuiltBinary saves a test that runs itself again from building again.
const envBuiltBinary = "SIMLOCK_E2E_BINARY"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == adb.Command { // A daemon in this process starts its own program as a relay.
		os.Exit(cli.Main(os.Args[1:], nil))
	}
	if binary = os.Getenv(envBuiltBinary); binary != "" {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "simlock-bin")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "simlock")
	build := exec.Command("go", "build", "-o", binary)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	}
	build.Args = append(build.Args, "../cmd/simlock")
	status := 1
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Printf("build: %v\n%s", err, output)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func mustBuild(t testing.TB, goArgs ...string) {
	t.Helper()
	if output, err := exec.Command("go", goArgs...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

// host is one user's machine: a home, a working folder and an environment.
type host struct {
	*testing.T
	dir, home string
	env       []string
}

// newHost makes a host with the given config.json, if any, and more environment. At the end
// it releases everything, stops the daemon, and fails the test if a process is left.
func newHost(t *testing.T, config string, env ...string) *host {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "sl") // Short, for the socket's sake.
	must.Succeed(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	must.Succeed(t, err)
	h := &host{T: t, dir: dir, home: filepath.Join(dir, "home")}
	h.env = append([]string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "SIMLOCK_HOME=" + h.home, "GORACE=atexit_sleep_ms=0"}, env...)
	h.env = append(h.env, "PATH="+filepath.Dir(binary)+":"+h.getenv("PATH"))
	if config != "" {
		h.write("home/config.json", withoutSpares(config))
	}
	t.Cleanup(h.tidy)
	return h
}

// withoutSpares turns spares off unless a config has its own view on that, so that a test sees only the devices it asked for.
func withoutSpares(config string) string {
	const section = `"warmPool": {`
	if _, after, found := strings.Cut(config, section); found && strings.HasPrefix(after, `"enabled"`) {
		return config
	} else if found {
		return strings.Replace(config, section, section+`"enabled": false, `, 1)
	}
	return strings.Replace(config, "{", "{"+section+`"enabled": false}, `, 1)
}

func (h *host) tidy() {
	if _, err := os.Stat(filepath.Join(h.home, "simlock.db")); err == nil {
		h.run("nuke", "--delete-devices", "--yes")
		h.run("daemon", "stop")
	}
	log, _ := os.ReadFile(filepath.Join(h.home, "daemon.log"))
	if at := max(bytes.Index(log, []byte("DATA RACE")), bytes.Index(log, []byte("panic:"))); at >= 0 {
		h.Errorf("the daemon raced or panicked: %.6000s", log[at:])
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	var left map[int]string
	if await.Until(ctx, 50*time.Millisecond, func() (bool, error) { left = drivertest.Processes(h, h.dir); return len(left) == 0, nil }) != nil {
		h.Errorf("processes were left running: %v", left)
		for pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	if h.Failed() {
		h.Logf("daemon.log:\n%s", log[max(0, len(log)-8000):])
	}
	_ = os.RemoveAll(h.dir)
}

func (h *host) getenv(name string) (value string) {
	for _, entry := range h.env {
		if found, ok := strings.CutPrefix(entry, name+"="); ok {
			value = found
		}
	}
	return value
}

// with returns the same host with more environment.
func (h *host) with(env ...string) *host {
	other := *h
	other.env = slices.Concat(h.env, env)
	return &other
}

// write makes a file under the working folder, and returns its path.
func (h *host) write(name, text string) string {
	h.Helper()
	path := filepath.Join(h.dir, name)
	must.Succeed(h, os.MkdirAll(filepath.Dir(path), 0o700))
	must.Succeed(h, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (h *host) eventually(what string, holds func() bool) {
	h.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if !await.Eventually(ctx, holds) {
		h.Fatalf("gave up waiting until %s", what)
	}
}

func parse[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.500q", err, text)
	}
	return value
}

// lease takes a detached lease.
func (h *host) lease(platform string, flags ...string) api.Grant {
	h.Helper()
	return parse[api.Grant](h, h.ok(append([]string{"lease", "--detach", "--platform", platform}, flags...)...))
}

// under returns the host with a grant's environment.
func (h *host) under(grant api.Grant) *host {
	for name, value := range grant.Environment {
		h = h.with(name + "=" + value)
	}
	return h
}

// dial connects to the running daemon as admin.
func (h *host) dial() *client.Conn {
	h.Helper()
	conn, err := client.Local{Home: h.home, Admin: true}.Dial(context.Background())
	must.Succeed(h, err)
	return conn
}

// call runs an operation on the running daemon, at less cost than a command.
func call[In, Out any](h *host, op api.Op[In, Out], in In) Out {
	h.Helper()
	conn := h.dial()
	defer conn.Close()
	out, err := client.Call(context.Background(), conn, op, in)
	must.Succeed(h, err)
	return out
}

func (h *host) status() api.Status {
	h.Helper()
	return call(h, api.OpStatus, api.None{})
}

// events returns the logged events that have a name.
func (h *host) events(name string) []api.Event {
	h.Helper()
	return slices.DeleteFunc(h.wholeLog(), func(e api.Event) bool { return e.Event != name })
}

func (h *host) wholeLog() (log []api.Event) {
	h.Helper()
	for after := int64(0); ; after = log[len(log)-1].Seq {
		page := call(h, api.OpEventsReplay, api.ReplayInput{AfterSeq: &after})
		if log = append(log, page...); len(page) < api.MaxReplay {
			return log
		}
	}
}

// killDaemon sends the daemon a signal, and waits for its end.
func (h *host) killDaemon(signal syscall.Signal) {
	h.Helper()
	daemon, err := proc.Find(h.status().PID)
	must.Succeed(h, err)
	must.Succeed(h, daemon.Signal(signal))
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	must.Succeed(h, daemon.Wait(ctx))
}
