package e2e

import (
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unicode"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/must"
)

func TestADetachedLeaseIsShownRenewedAndReleased(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 2)
	asked := h.run("lease", "--platform", "browser", "--device", "Phone", "--detach", "--ttl", "1h30m", "--agent-id", "ci-4").
		exits(0, `{"push":"progress","stage":"provisioning","etaMs":`, `{"push":"progress","stage":"booting","etaMs":`)
	grant := asked.printedGrant()
	lease, address := grant.Lease, grant.Device.Address
	mustContain(t, asked.stdout.String(), `"role":"admin"`, `"model":"phone"`, `"requesterId":"ci-4"`, `"ttlMs":5400000`)
	must.Equal(t, "owner", lease.OwnerID, strconv.Itoa(asked.Process.Pid))
	must.Equal(t, "deadline", lease.TTLDeadline, lease.GrantedAt+lease.TTLMs)
	must.Equal(t, "environment", fmt.Sprint(grant.Environment), fmt.Sprint(map[string]string{
		"SIMLOCK_LEASE_ID": lease.ID, "SIMLOCK_PLATFORM": "browser", "SIMLOCK_DEVICE_ADDRESS": address,
		"SIMLOCK_CDP_URL": address, "PLAYWRIGHT_MCP_CDP_ENDPOINT": address, "SIMLOCK_PORT": grant.Environment[api.EnvPort],
	}))
	h.run("lease", "--platform", "browser", "--agent-id", "ci-4").exits(13, "REQUESTER_ALREADY_LEASED", lease.ID)

	must.Equal(t, "TTL after a plain renew", parse[api.Lease](t, h.ok("lease", "renew", lease.ID)).TTLMs, lease.TTLMs)
	h.run("lease", "renew", lease.ID, "--ttl", "5h").exits(2, "BAD_REQUEST", "lease.maxTtlMs")
	renewed := parse[api.Lease](t, h.ok("lease", "renew", lease.ID, "--ttl", "4h"))
	must.Equal(t, "deadline", renewed.TTLDeadline, renewed.LastRenewedAt+14_400_000)
	must.Equal(t, "listed lease", parse[[]api.Lease](t, h.ok("list", "--leases"))[0], renewed)
	mustContain(t, h.ok("list", "--leases"), fmt.Sprintf(`"lastRenewedAt":%.0f`, renewed.LastRenewedAt))
	must.Equal(t, "deadline in the status", parse[api.Status](t, h.ok("status", "--json")).Leases[0].TTLDeadline, renewed.TTLDeadline)
	mustContain(t, h.ok("status"), "Daemon: running\n", "Capacity browser: managed 1/4, running 1 + 0 reserved/2, warm 0\n",
		"Device "+grant.Device.ID+": leased\n", "Queue depth: 0\n",
		fmt.Sprintf("Lease %s: ci-4 since %.0f, last renewed %.0f\n", lease.ID, lease.GrantedAt, renewed.LastRenewedAt))

	must.Equal(t, "answer", h.ok("release", lease.ID), `{"leaseId":"`+lease.ID+`"}`+"\n")
	h.awaitDeviceState(grant.Device.ID, api.Deleted)
	h.browserIsGone(grant.Device.ID)
	mustContain(t, h.ok("list"), grant.Device.ID, `"state":"deleted"`)
	h.run("lease", "renew", lease.ID).exits(1, "UNKNOWN_LEASE")
	h.run("release", lease.ID).exits(1, "UNKNOWN_LEASE")
}

func TestExportsThatFailStopTheCommandAfterThem(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	for _, failing := range []string{
		"lease --platform browser --device nonesuch --detach --export-env", "lease --platform andriod --export-env", "env", `env --name "$UNSET"`,
	} {
		h.command("sh", "-c", `eval "$(simlock `+failing+`)" && echo unfenced`).start().exits(1, `"error"`)
	}
}

func TestExportsLetAShellUseAndPhotographItsLease(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1).with("SIMLOCK_AGENT_ID=ana")
	h.run("screenshot").exits(1, "UNKNOWN_LEASE")
	exports := h.ok("lease", "--platform", "browser", "--detach", "--export-env")
	if !slices.IsSorted(slices.Collect(strings.Lines(exports))) {
		t.Errorf("the exports are not sorted:\n%s", exports)
	}
	id := h.onlyLease().ID
	mustContain(t, exports, "export SIMLOCK_LEASE_ID='"+id+"'\n")

	h.command("sh", "-c", exports+`SIMLOCK_AGENT_ID=other simlock screenshot -o - >piped.png`).start().exits(0)
	h.with("SIMLOCK_AGENT_ID=other").ok("screenshot", "--lease", id, "-o", "named.png")
	unnamed := parse[struct{ Path string }](t, h.ok("screenshot")).Path
	for _, path := range []string{filepath.Join(h.dir, "piped.png"), filepath.Join(h.dir, "named.png"), unnamed} {
		data, err := os.ReadFile(path)
		must.Succeed(t, err)
		picture, err := png.DecodeConfig(strings.NewReader(string(data)))
		must.Succeed(t, err)
		must.Equal(t, "width of "+path, picture.Width, 1280)
	}
	h.run("screenshot", "-o", "nowhere/shot.png").exits(2, "nowhere/shot.png", "folder that you can write to")
	h.asAgent("other").run("screenshot", "--lease", id).exits(1, "FORBIDDEN")
}

func TestAHolderReleasesWhenToldToStop(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		holder := h.holdBrowser()
		id := holder.printedGrant().Lease.ID
		if said := holder.signal(sig).exits(0).stderr.String(); strings.Contains(said, "lease-lost") || strings.Contains(said, "error") {
			t.Errorf("after %v the holder said:\n%s", sig, said)
		}
		must.Equal(t, "leases after "+sig.String(), len(h.status().Leases), 0)
		must.Equal(t, "reason", h.awaitEvent("lease.released", "leaseId", id).Payload["reason"], "explicit")
	}
}

func TestAHolderReleasesWhenItsParentDies(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	parent := h.command("sh", "-c", "simlock lease --platform browser; exit").start()
	id := parent.printedGrant().Lease.ID
	parent.signal(syscall.SIGKILL)
	h.awaitEvent("lease.released", "leaseId", id)
}

func TestAHolderReleasesWhenTheBoundProcessDies(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	bound := h.command("sleep", "3600").start()
	holder := h.holdBrowser("--bind-pid", strconv.Itoa(bound.Process.Pid))
	holder.printedGrant()
	bound.signal(syscall.SIGKILL)
	holder.exits(0)
	must.Equal(t, "leases", len(h.status().Leases), 0)
}

func TestAGrantThatCannotBePrintedIsReleased(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	reader, writer, err := os.Pipe()
	must.Succeed(t, err)
	must.Succeed(t, reader.Close())
	asker := h.command(binary, "lease", "--platform", "browser", "--detach")
	asker.Stdout = writer
	asker.start().exits(1, "broken pipe")
	must.Succeed(t, writer.Close())
	must.Equal(t, "leases", len(h.status().Leases), 0)
}

func TestAKilledHolderKeepsItsDeviceUntilTheDeadline(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	holder := h.holdBrowser()
	id := holder.printedGrant().Lease.ID
	waiter := h.holdBrowser("--detach").says(saysQueued)
	holder.signal(syscall.SIGKILL).wait()

	deadline := parse[api.Lease](t, h.ok("lease", "renew", id, "--ttl", "500ms")).TTLDeadline
	if granted := waiter.exits(0).printedGrant().Lease.GrantedAt; granted < deadline {
		t.Errorf("the waiter was served at %.0f, before the deadline of %.0f", granted, deadline)
	}
	h.awaitEvent("lease.expired", "leaseId", id)
	must.Equal(t, "releases", len(h.events("lease.released")), 0)
}

func TestAHolderThatLosesItsDaemonNamesTheCurrentDeadlineOnce(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(sig.String(), func(t *testing.T) {
			t.Parallel()
			h := newBrowserHost(t, 1)
			holder := h.holdBrowser("--ttl", "6s")
			lease := holder.printedGrant().Lease
			// By the second renew, the holder has had the answer to the first.
			h.eventually("the holder has renewed twice", func() bool { return len(h.events("lease.renewed")) >= 2 })
			h.killDaemon(sig)

			lines := slices.DeleteFunc(slices.Collect(strings.Lines(holder.exits(1).stderr.String())), func(line string) bool { return strings.Contains(line, `"push":"progress"`) })
			if len(lines) != 1 || strings.ContainsFunc(lines[0], func(r rune) bool { return r > unicode.MaxASCII }) {
				t.Fatalf("want one line of ASCII, got %q", lines)
			}
			failure := parse[struct{ Error api.Error }](t, lines[0]).Error
			must.Equal(t, "code", failure.Code, api.DaemonConnectionLost)
			mustContain(t, failure.Message, "simlock lease renew "+lease.ID, fmt.Sprintf("%.0f", failure.Details["ttlDeadline"]))
			h.ok("daemon", "start")
			h.awaitEvent("lease.renewed", "newDeadline", failure.Details["ttlDeadline"])
			must.Equal(t, "releases", len(h.events("lease.released")), 0)
		})
	}
}

func TestAHolderWhoseLeaseEndsExits14(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 2).with("SIMLOCK_AGENT_ID=ana")
	first, second := h.holdBrowser("--agent-id", "first"), h.holdBrowser("--agent-id", "second")
	released, expired := first.printedGrant().Lease, second.printedGrant().Lease
	lost := func(l api.Lease, reason string) string {
		return fmt.Sprintf(`{"push":"lease-lost","leaseId":%q,"deviceId":%q,"reason":%q}`, l.ID, l.DeviceID, reason)
	}
	h.ok("release", released.ID)
	first.exits(14, lost(released, "explicit"))
	h.ok("lease", "renew", expired.ID, "--ttl", "1ms")
	second.exits(14, lost(expired, "expired"))
	must.Equal(t, "losses reported by one holder", strings.Count(second.stderr.String(), "lease-lost"), 1)
}

func TestTheCatalogNamesTheBrowserModels(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	catalog := parse[api.CatalogOutput](t, h.ok("catalog", "--platform", "browser", "--json")).Platforms[0]
	must.Equal(t, "catalog", h.ok("catalog", "--platform", "browser"),
		fmt.Sprintf("Platform: browser\n  Models: desktop, phone, tablet\n  Runtimes: %s (default: %[1]s)\n", catalog.DefaultRuntime))
	if room := h.status().Capacity[api.Browser].MaxRunning; room < 2 {
		t.Errorf("by default %d browsers may run, want at least 2", room)
	}
}

func TestHelpVersionAndCompletionTouchNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	mustContain(t, h.ok(), "run", "lease", "doctor")
	mustContain(t, h.ok("lease", "-h"), "--bind-pid")
	mustContain(t, h.ok("daemon"), "uninstall")
	mustContain(t, h.ok("--version"), "simlock ")
	for _, shell := range []string{"bash", "zsh", "fish"} {
		mustContain(t, h.ok("completion", shell), "__complete")
	}
	mustContain(t, h.ok("__complete", "lease", "--platform", ""), "browser\n")
	mustContain(t, h.ok("__complete", "config", "set", "lease."), "lease.maxTtlMs")
	must.Equal(t, "a home was made", h.homeHas("."), false)
}
