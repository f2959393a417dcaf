package fleet_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
)

func TestACallerReplaysOnlyItsOwnEventsThroughAGateway(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	g.startWorker("only", 2)
	token := g.token(api.TokenAgent)
	first := g.dial(token)
	held := call(t, first, api.OpRequest, g.ask("mine"))
	first.Close()
	other := g.lease("other")
	g.release(held)
	g.release(other)
	g.awaitEvent("lease.released", "leaseId", other.Lease.ID)

	missed := call(t, g.dial(token), api.OpEventsSince, api.SinceInput{Epoch: first.Welcome.Epoch, AfterSeq: first.Welcome.LastSeq})
	var story []string
	for _, event := range missed.Events {
		must.Equal(t, "the requester in "+event.Event, event.Payload["requester"], any("mine"))
		if event.Payload["leaseId"] == held.Lease.ID {
			story = append(story, event.Event)
		}
	}
	must.Equal(t, "the lease's events", strings.Join(story, " "), "lease.granted lease.released")
	must.Equal(t, "whether any are lost", missed.Truncated || missed.More, false)
}

func TestWorkersAndCallersMeetAGatewayOverTLS(t *testing.T) {
	t.Parallel()
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	daemontest.Certify(t, certFile, keyFile)
	g := &gateway{T: t, port: daemontest.FreePort(t), caFile: certFile}
	g.Daemon = daemontest.StartGateway(t, fmt.Sprintf(`{"http": {"port": %d, "tls": {"certFile": %q, "keyFile": %q}}}`, g.port, certFile, keyFile))
	g.admin = g.Connect("admin")

	w := g.newWorker("only", 1)
	w.caFile = ""
	w.Restart()
	w.dial(g.url())
	eventually(t, "a worker without the CA is told why it cannot connect", func() bool {
		failure := w.self().Gateways[0].Error
		return failure != nil && strings.Contains(failure.Message, "unknown authority")
	})
	w.caFile = certFile
	w.dial(g.url())
	g.awaitWorker(w, api.Connected)

	caller := g.dial(g.token(api.TokenAgent))
	held := call(t, caller, api.OpRequest, g.ask("holder"))
	must.Equal(t, "the screen", string(call(t, caller, api.OpScreenshot, api.LeaseChoice{LeaseID: held.Lease.ID}).PNG), "the screen of "+held.Device.ID)
}

func TestACallerIsShownNoAddressOfAnotherMachine(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	w := g.startWorker("only", 1)
	conn, recovered := g.dial(g.token(api.TokenAgent)), make(chan string, 1)
	conn.OnPush(func(kind string, payload json.RawMessage) {
		if kind == api.PushDeviceRecovered {
			recovered <- string(payload)
		}
	})
	grant, err := conn.Request(t.Context(), g.ask("holder", func(r *api.LeaseRequest) { r.IdempotencyKey = "key" }), nil)
	must.Succeed(t, err)
	id := grant.Lease.ID
	w.Browser.Crash(grant.Device.ID)
	answers := api.Fields{
		"the grant":   grant,
		"the push":    <-recovered,
		"the lease":   call(t, conn, api.OpLeaseGet, api.LeaseChoice{LeaseID: id}),
		"the request": call(t, conn, api.OpRequestGet, api.RequestInput{RequestID: grant.Lease.RequestID}).Grant,
		"the notices": call(t, conn, api.OpNotices, api.NoticesInput{LeaseID: id, After: new(0)}),
		"the renew":   call(t, conn, api.OpRenew, api.RenewInput{LeaseID: id, TakeNotices: true}),
		"the list":    call(t, conn, api.OpLeases, api.None{}),
	}
	there := w.leases()[0].Address
	must.Equal(t, "whether the device has an address there", there != "", true)
	for name, answer := range answers {
		if shown := fmt.Sprintf("%+v", answer); strings.Contains(shown, there) {
			t.Errorf("%s has %s: %s", name, there, shown)
		}
	}
	fails(t, api.PassthroughRefused, conn, api.OpPassthrough, api.PassthroughInput{Tool: "adb", Args: []string{}})
}
