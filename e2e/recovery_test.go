package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/driver/drivertest"
	"github.com/simlock/simlock/internal/must"
)

func TestACrashedBrowserComesBackUnderItsLeaseWithItsData(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<p>Notes") }))
	t.Cleanup(site.Close)
	// With the probe an hour away, only the watch on the process can notice.
	h := newBrowserHost(t, 1, `"health": {"probeIntervalMs": 3600000}`)
	holder := h.holdBrowser()
	grant := holder.printedGrant()
	note := func(text string) string {
		return h.under(grant).command("node", playwrightScript(t, "note.js"), site.URL, text).start().exits(0).stdout.String()
	}
	note("before")

	must.Succeed(t, h.browserProcess(grant.Device.ID).Signal(syscall.SIGKILL))
	about := fmt.Sprintf(`"leaseId":%q,"deviceId":%q`, grant.Lease.ID, grant.Device.ID)
	holder.says(`{"push":"device-unhealthy",` + about).says(fmt.Sprintf(`{"push":"device-recovered",%s,"attempts":1,"address":%q}`, about, grant.Device.Address))
	must.Equal(t, "notes", note("after"), "before after\n")
	must.Equal(t, "lease", h.onlyLease(), grant.Lease)
	holder.signal(syscall.SIGTERM).exits(0)
}

func TestAHungBrowserIsRestarted(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1, `"health": {"probeIntervalMs": 100, "stableObservations": 1}`)
	holder := h.holdBrowser()
	device := holder.printedGrant().Device
	hung := h.browserProcess(device.ID)
	must.Succeed(t, hung.Signal(syscall.SIGSTOP))
	holder.says("device-unhealthy").says("device-recovered")
	h.awaitExit(hung)
	if browserAt(device.Address) == "" {
		t.Error("no browser answers at the lease's address")
	}
}

func TestABrowserThatDiedWithNoDaemonRunningIsRecoveredAtTheStart(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	grant := h.lease("browser")
	browser := h.browserProcess(grant.Device.ID)
	h.ok("daemon", "stop")
	must.Succeed(t, browser.KillGroup(t.Context()))

	// Its port has gone to another program meanwhile, so the lease gets a new address.
	listener, err := net.Listen("tcp", strings.TrimPrefix(grant.Device.Address, "http://"))
	must.Succeed(t, err)
	defer func() { _ = listener.Close() }()
	h.ok("daemon", "start")
	h.awaitEvent("device.recovered", "leaseId", grant.Lease.ID)
	moved := call(h, api.OpLeaseGet, api.LeaseChoice{LeaseID: grant.Lease.ID}).Environment["SIMLOCK_CDP_URL"]
	if moved == grant.Device.Address || browserAt(moved) == "" {
		t.Errorf("no browser of ours answers at %s", moved)
	}
	must.Equal(t, "address on the lease", h.onlyLease().Address, moved)
}

func TestABrowserThatCannotBeRecoveredEndsItsLease(t *testing.T) {
	t.Parallel()
	crash := func(h *host, id string) { must.Succeed(h, h.browserProcess(id).Signal(syscall.SIGKILL)) }
	for name, harm := range map[string]func(h *host, holder *job, id string){
		"it keeps crashing": func(h *host, holder *job, id string) {
			h.configure("health.maxRecoveryAttempts", "1")
			crash(h, id)
			holder.says("device-recovered")
			crash(h, id)
		},
		"it no longer starts": func(h *host, _ *job, id string) {
			h.configure("drivers.browser.executable", h.writeScript("broken", "exit 1"))
			crash(h, id)
		},
		"its profile was deleted": func(h *host, _ *job, id string) {
			drivertest.Vanish(h, filepath.Join(h.browserFolder(id), "profile"))
			crash(h, id)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newBrowserHost(t, 1, `"health": {"recoveryBackoffMs": 10, "probeIntervalMs": 3600000}`)
			holder := h.holdBrowser()
			id := holder.printedGrant().Device.ID
			harm(h, holder, id)
			holder.exits(14, `"reason":"device-lost"`)
			h.awaitEvent("device.recovery-failed", "deviceId", id)
			h.awaitDeviceState(id, api.Deleted)
			h.browserIsGone(id)
		})
	}
}

func TestASpareThatDiedOrWasTouchedIsNeverGranted(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	dead := h.spareBrowser()
	must.Succeed(t, h.browserProcess(dead).Signal(syscall.SIGKILL))
	h.awaitDeviceState(dead, api.Deleted)

	touched := h.spareBrowser()
	request, err := http.NewRequest(http.MethodPut, h.deviceRecord(touched).Address+"/json/new", nil)
	must.Succeed(t, err)
	response, err := devToolsClient.Do(request)
	must.Succeed(t, err)
	must.Succeed(t, response.Body.Close())
	if h.lease("browser").Device.ID == touched {
		t.Fatal("a browser in which somebody had opened a tab was granted")
	}
	h.browserIsGone(touched)
}
