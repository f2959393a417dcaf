package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/driver/drivertest"
	"github.com/simlock/simlock/internal/must"
	"github.com/simlock/simlock/internal/proc"
)

// newBrowserHost has room for a number of browsers, whatever the machine's memory and disk.
// Each section is a further member of its config.
func newBrowserHost(t *testing.T, browsers int, sections ...string) *host {
	t.Helper()
	return newHost(t, "{"+strings.Join(append(sections,
		fmt.Sprintf(`"capacity": {"strategy": "fixed", "config": {"maxRunning": %d}}`, browsers),
		`"memoryPressure": {"enabled": false}`, `"diskPressure": {"freeBytesThreshold": 0}`,
	), ",\n")+"}")
}

// configure sets keys to values, given in pairs.
func (h *host) configure(pairs ...string) {
	h.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		h.ok("config", "set", pair[0], pair[1])
	}
}

func (h *host) homeFile(names ...string) string {
	return filepath.Join(append([]string{h.home}, names...)...)
}

func (h *host) homeHas(name string) bool {
	_, err := os.Lstat(h.homeFile(name))
	return err == nil
}

// answers reports whether a daemon does. Its socket is there a moment earlier.
func (h *host) answers() bool {
	conn, err := client.Local{Home: h.home}.Dial(h.Context())
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func (h *host) readHome(name string) string {
	h.Helper()
	text, err := os.ReadFile(h.homeFile(name))
	must.Succeed(h, err)
	return string(text)
}

func (h *host) writeScript(name, body string) string {
	h.Helper()
	path := h.write(name, "#!/bin/sh\n"+body+"\n")
	must.Succeed(h, os.Chmod(path, 0o700))
	return path
}

// asAgent is the host as a principal without the admin credential sees it.
func (h *host) asAgent(id string) *host {
	return h.with("SIMLOCK_AGENT_ID="+id, "SIMLOCK_ADMIN_TOKEN=none")
}

func mustContain(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func parseLines[T any](t testing.TB, text string) (values []T) {
	t.Helper()
	for line := range strings.Lines(text) {
		if strings.HasSuffix(line, "\n") {
			values = append(values, parse[T](t, line))
		}
	}
	return values
}

func (j *job) signal(sig syscall.Signal) *job {
	j.host.Helper()
	must.Succeed(j.host, j.Process.Signal(sig))
	return j
}

// printedGrant waits for the first line of stdout.
func (j *job) printedGrant() api.Grant {
	j.host.Helper()
	j.says(`"role":`).host.eventually("the grant is whole", func() bool { return strings.HasSuffix(j.stdout.String(), "\n") })
	return parse[api.Grant](j.host, j.stdout.String())
}

// holdBrowser starts a lease command that holds.
func (h *host) holdBrowser(flags ...string) *job {
	h.Helper()
	return h.start(append([]string{"lease", "--platform", "browser"}, flags...)...)
}

const saysQueued = `"stage":"queued"`

// idleRun is a run whose command says "running" and its pid, and succeeds once finish is closed.
type idleRun struct {
	*job
	finish io.Closer
}

func (h *host) startIdleRun(flags ...string) idleRun {
	h.Helper()
	j := h.command(binary, slices.Concat([]string{"run", "--platform", "browser"}, flags, []string{"--", "sh", "-c", `echo "running $$ $SIMLOCK_LEASE_ID"; exec cat`})...)
	// Our own pipe, since exec's would close with simlock, and end the command for it.
	stdin, finish, err := os.Pipe()
	must.Succeed(h, err)
	h.Cleanup(func() { _ = finish.Close() })
	j.Stdin = stdin
	j.start()
	must.Succeed(h, stdin.Close())
	return idleRun{j, finish}
}

// started waits for the command.
func (r idleRun) started() (command proc.Ref, leaseID string) {
	r.host.Helper()
	var pid int
	_, err := fmt.Sscanf(r.says("running ").stdout.String(), "running %d %s", &pid, &leaseID)
	must.Succeed(r.host, err)
	command, err = proc.Find(pid)
	must.Succeed(r.host, err)
	return command, leaseID
}

func (r idleRun) succeeds() {
	r.host.Helper()
	must.Succeed(r.host, r.finish.Close())
	r.exits(0)
}

func (h *host) awaitExit(process proc.Ref) {
	h.Helper()
	h.eventually(fmt.Sprintf("process %d has ended", process.PID), func() bool {
		alive, err := process.Alive()
		return !alive && err == nil
	})
}

// awaitEvent returns the first event with a name whose payload has a value at a key.
func (h *host) awaitEvent(name, key string, value any) (found api.Event) {
	h.Helper()
	h.eventually(fmt.Sprintf("the log has %s with %s=%v", name, key, value), func() bool {
		return slices.ContainsFunc(h.events(name), func(e api.Event) bool {
			found = e
			return e.Payload[key] == value
		})
	})
	return found
}

func (h *host) deviceRecord(id string) api.Device {
	h.Helper()
	for _, device := range call(h, api.Op[api.ListInput, []api.Device](api.OpList), api.ListInput{}) {
		if device.ID == id {
			return device
		}
	}
	h.Fatalf("there is no device %s", id)
	return api.Device{}
}

// onlyLease is the whole record of the one lease there is. The status leaves out its address.
func (h *host) onlyLease() api.Lease {
	h.Helper()
	leases := call(h, api.OpLeases, api.None{}).Leases
	must.Equal(h, "leases", len(leases), 1)
	return leases[0]
}

func (h *host) awaitDeviceState(id string, state api.State) {
	h.Helper()
	h.eventually(fmt.Sprintf("%s is %s", id, state), func() bool { return h.deviceRecord(id).State == state })
}

func (h *host) browserProcess(deviceID string) proc.Ref {
	h.Helper()
	return parse[proc.Ref](h, string(h.deviceRecord(deviceID).DriverData))
}

func (h *host) browserFolder(deviceID string) string {
	return h.homeFile("devices", "browser", deviceID)
}

// browserIsGone checks that a device has left neither a process nor a folder.
func (h *host) browserIsGone(deviceID string) {
	h.Helper()
	if _, err := os.Stat(h.browserFolder(deviceID)); err == nil {
		h.Fatalf("the folder of %s is still there", deviceID)
	}
	h.eventually("no process of "+deviceID+" is left", func() bool { return len(drivertest.Processes(h, h.browserFolder(deviceID))) == 0 })
}

var devToolsClient = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

// browserAt identifies the run of Chrome that answers at an address, and is "" if none does.
func browserAt(address string) string {
	response, err := devToolsClient.Get(address + "/json/version")
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	var version struct{ WebSocketDebuggerURL string }
	_ = json.NewDecoder(response.Body).Decode(&version)
	return version.WebSocketDebuggerURL
}

func playwrightScript(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("playwright", name))
	must.Succeed(t, err)
	return path
}

// standInChrome builds a browser that costs next to nothing, and shows no page.
func standInChrome(t testing.TB) string {
	t.Helper()
	chrome := filepath.Join(t.TempDir(), "chrome")
	mustBuild(t, "build", "-o", chrome, "./standin/chrome")
	return chrome
}

func installedChrome(t testing.TB) string {
	t.Helper()
	for _, name := range []string{
		"google-chrome-stable", "google-chrome", "chromium", "chromium-browser",
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome", "/Applications/Chromium.app/Contents/MacOS/Chromium",
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("there is no Chrome or Chromium; `make test` installs one")
	return ""
}

// stallBoots keeps the real Chrome from starting until resume is called.
func (h *host) stallBoots() (resume func()) {
	h.Helper()
	stall := h.write("stall", "")
	if _, err := os.Stat(filepath.Join(h.dir, "chrome")); err != nil {
		h.configure("drivers.browser.executable", h.writeScript("chrome",
			fmt.Sprintf(`while [ "$1" != --version ] && [ -e %q ]; do sleep 0.02; done; exec %q "$@"`, stall, installedChrome(h))))
	}
	return func() { must.Succeed(h, os.Remove(stall)) }
}

// bootingBrowser waits for a device that is booting, and returns its id.
func (h *host) bootingBrowser() (id string) {
	h.Helper()
	h.eventually("a browser is booting", func() bool {
		return slices.ContainsFunc(h.status().Devices, func(d api.Device) bool {
			_, err := os.Stat(filepath.Join(h.browserFolder(d.ID), "process.json"))
			id = d.ID
			return d.State == api.Provisioning && err == nil
		})
	})
	return id
}

// spareBrowser cancels a request in mid-boot, and returns the id of the spare that this leaves.
func (h *host) spareBrowser(flags ...string) string {
	h.Helper()
	resume := h.stallBoots()
	waiter := h.holdBrowser(flags...).says(`"stage":"booting"`)
	id := h.bootingBrowser()
	waiter.signal(syscall.SIGTERM).exits(1, "CANCELLED")
	resume()
	h.awaitEvent("device.ready", "deviceId", id)
	return id
}
