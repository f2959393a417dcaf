package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
)

func (h *host) systemdUnits() []string {
	units, _ := filepath.Glob(filepath.Join(h.dir, ".config/systemd/user/*"))
	return units
}

func (h *host) mustBeServedByTheService() {
	h.Helper()
	daemon := h.status().PID
	mainPID, err := os.ReadFile(filepath.Join(h.dir, "main.pid"))
	must.Succeed(h.T, err)
	must.Equal(h.T, "daemon", daemon, parse[int](h.T, string(mainPID)))
}

func TestTheServiceTakesOverAndGoesWithoutTouchingALease(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1).withSystemd().with("NPM_TOKEN=tainted")
	grant := h.lease("browser")
	browser := browserAt(grant.Device.Address)

	path := parse[struct{ Path string }](t, h.ok("daemon", "install", "--json")).Path
	h.mustBeServedByTheService()
	unit, err := os.ReadFile(path)
	must.Succeed(t, err)
	mustContain(t, string(unit), "KillMode=process\n", "Restart=on-failure\n", "WantedBy=default.target\n")
	must.Equal(t, "the unit has a job's variable", strings.Contains(string(unit), "tainted"), false)
	h.ok("lease", "renew", grant.Lease.ID)

	h.ok("daemon", "install")
	must.Equal(t, "units after a second install", len(h.systemdUnits()), 1)
	h.ok("daemon", "uninstall")
	h.eventually("the daemon has stopped", func() bool { return !h.homeHas("daemon.sock") })
	calls, err := os.ReadFile(filepath.Join(h.dir, "systemctl.log"))
	must.Succeed(t, err)
	// systemd kills the devices too, if it has reloaded without the unit before it stops it.
	mustContain(t, string(calls), fmt.Sprintf("disable --no-reload %[1]s\n--user stop %[1]s\n--user daemon-reload\n", filepath.Base(path)))
	must.Equal(t, "units", len(h.systemdUnits()), 0)
	must.Equal(t, "browser", browserAt(grant.Device.Address), browser)
	h.ok("daemon", "uninstall")
	h.ok("lease", "renew", grant.Lease.ID)
}

func TestACommandStartsTheServiceAndNoRival(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1).withSystemd()
	h.with("XDG_CONFIG_HOME="+filepath.Join(h.dir, "elsewhere")).ok("daemon", "install")
	h.ok("daemon", "stop")
	h.ok("daemon", "start")
	h.mustBeServedByTheService()

	h.ok("daemon", "stop")
	config := h.readHome("config.json")
	h.write("home/config.json", `{"log": {"level": "loud"}}`)
	h.run("daemon", "start").exits(1, "DAEMON_STARTUP_FAILED", "log.level")
	h.write("home/config.json", config)
	h.write("no-bus", "")
	h.ok("daemon", "start") // With the manager out of reach, a daemon of its own is better than none.
}

func TestAServiceThatCannotBeInstalledChangesNothing(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1).withSystemd()
	h.ok("daemon", "start")
	daemon := h.status().PID
	noBus := h.write("no-bus", "")
	h.run("daemon", "install").exits(1, "SERVICE_FAILED", "Failed to connect to bus", "simlock daemon run")
	must.Succeed(t, os.Remove(noBus))
	h.asAgent("ana").run("daemon", "install").exits(1, "admin")
	must.Equal(t, "units", len(h.systemdUnits()), 0)

	// The daemon that runs has kept its earlier settings, but the service's could not start.
	config := h.readHome("config.json")
	h.write("home/config.json", `{"log": {"level": "loud"}}`)
	h.run("daemon", "install").exits(1, "log.level")
	h.write("home/config.json", config)
	must.Equal(t, "units", len(h.systemdUnits()), 0)
	must.Equal(t, "daemon", h.status().PID, daemon)
}

func TestAGatewayIsNotStoppedForAServiceThatCouldNotListen(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1).withSystemd()
	h.ok("config", "set", "http.port", fmt.Sprint(daemontest.FreePort(t)))
	must.Succeed(t, os.Mkdir(filepath.Join(h.dir, "home/gateway"), 0o700))
	h.ok("daemon", "install")
	h.ok("config", "set", "http.host", "0.0.0.0")
	h.run("daemon", "install").exits(1, "beyond loopback")
	h.ok("gateway", "list")
	h.ok("daemon", "stop")
}
