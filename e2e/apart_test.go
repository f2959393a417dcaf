package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/must"
	"github.com/simlock/simlock/internal/proc"
)

// toolDaemon is a process that has registered itself as agent-device's daemon does.
type toolDaemon struct {
	proc.Ref
	dir string
}

func (h *host) startToolDaemon(before, ownership string) toolDaemon {
	h.Helper()
	script := before + `
		mkdir "$AGENT_DEVICE_STATE_DIR"
		sleep 120 >/dev/null 2>&1 &
		echo '{"pid": '$!', "ownership": "` + ownership + `"}' >"$AGENT_DEVICE_STATE_DIR/daemon.json"
		echo $! "$AGENT_DEVICE_STATE_DIR"`
	pid, dir, _ := strings.Cut(leasedShell{host: h}.sh(script), " ")
	number, err := strconv.Atoi(pid)
	must.Succeed(h, err)
	process, err := proc.Find(number)
	must.Succeed(h, err)
	h.Cleanup(func() { _ = process.Signal(syscall.SIGKILL) })
	return toolDaemon{process, dir}
}

func (h *host) awaitCleared(daemon toolDaemon) {
	h.Helper()
	h.eventually(daemon.dir+" is gone", func() bool { _, err := os.Stat(daemon.dir); return os.IsNotExist(err) })
}

func TestEachLeaseHasAnAgentDeviceDaemonAndAMetroPortOfItsOwn(t *testing.T) {
	t.Parallel()
	m := newMobileHost(t)
	m.env = append(m.env, "AGENT_DEVICE_STATE_DIR="+filepath.Join(m.dir, "users-own"), "SIMLOCK_AGENT_ID=agent")
	users := m.startToolDaemon("", "detached")

	remote := m.serveRemotely().caller().shellUnder(api.Android)
	must.Equal(t, "Metro's port", remote.getenv("RCT_METRO_PORT"), remote.getenv(api.EnvPort))
	must.Equal(t, "agent-device's platform", remote.getenv("AGENT_DEVICE_PLATFORM"), api.Android)
	ofRemote := remote.startToolDaemon("", "detached")

	killed := m.with("RCT_METRO_PORT=8090").shellUnder(api.IOS)
	must.Equal(t, "a port that the user chose", killed.getenv("RCT_METRO_PORT"), "8090")
	ofKilled := killed.startToolDaemon("", "detached")

	embedded := m.startToolDaemon(`eval "$(simlock lease --platform ios --detach --name export --export-env)"; command -v xcrun | grep -q simlock-shims || exit 1`, "embedded")
	ofEnv := m.startToolDaemon(`simlock lease --platform ios --detach --name env >/dev/null; eval "$(simlock env --name env)"`, "detached")

	runs := func(daemon toolDaemon) bool { alive, _ := daemon.Alive(); return alive }
	remote.end()
	killed.runner.signal(syscall.SIGKILL)
	m.ok("release", "--name", "export")
	for _, ended := range []toolDaemon{ofRemote, ofKilled, embedded} {
		m.awaitCleared(ended)
		must.Equal(t, ended.dir+" still runs", runs(ended), ended == embedded)
	}
	must.Equal(t, "a live lease's daemon runs", runs(ofEnv), true)
	m.ok("release", "--name", "env")
	m.awaitCleared(ofEnv)
	m.awaitExit(ofEnv.Ref)

	_, err := os.Stat(users.dir)
	must.Equal(t, "the user's daemon and folder stay", runs(users) && err == nil, true)
}
