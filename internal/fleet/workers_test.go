package fleet_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
)

func TestADrainedWorkerKeepsItsLeasesAndGetsNoMore(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	w := g.startWorker("only", 3)
	held := g.lease("a")
	call(t, g.admin, api.OpWorkerDrain, api.WorkerID{WorkerID: "only"})
	fails(t, api.UnknownWorker, g.admin, api.OpWorkerDrain, api.WorkerID{WorkerID: "other"})
	fails(t, api.WorkerConnected, g.admin, api.OpWorkerRemove, api.WorkerID{WorkerID: w.id})
	waiter := g.enqueue("b")
	call(t, w.Connect("local"), api.OpRequest, api.LeaseRequest{Want: browser})

	g.restart()
	g.awaitWorker(w, api.Connected)
	call(t, g.admin, api.OpRenew, api.RenewInput{LeaseID: held.Lease.ID})
	must.Equal(t, "the queue after a restart", g.waiters(), "b")
	call(t, g.admin, api.OpWorkerUndrain, api.WorkerID{WorkerID: w.id})
	g.grantOf(waiter)
}

func TestASupersededGrantIsNeverDeliveredAndIsReleased(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	slow, booting, boot := g.newWorker("slow", 2), make(chan bool, 1), make(chan bool)
	slow.Browser.Before = func(_ context.Context, call string, _ api.Device) error {
		if call == "boot" {
			booting <- true
			<-boot
		}
		return nil
	}
	slow.start(g)
	request := call(t, g.admin, api.OpSubmit, g.ask("a"))
	<-booting
	g.startWorker("other", 1) // Only now, or it might have been sent the request first.
	slow.dial()
	close(boot)
	eventually(t, "the worker that is cut off has granted", func() bool { return len(slow.leases()) == 1 })
	stale := slow.leases()[0]

	grant := g.grantOf(request)
	must.Equal(t, "the worker of the grant", grant.Lease.Worker.Label, "other")
	slow.dial(g.url())
	g.awaitEvent("lease.released", "leaseId", stale.ID)
	must.Equal(t, "the leases left on it", len(slow.leases()), 0)
	call(t, g.admin, api.OpRenew, api.RenewInput{LeaseID: grant.Lease.ID})
}

func TestTheLeasesOfAWorkerThatIsCutOffRunToTheirDeadlines(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	w := g.startWorker("far", 2)
	lasting, brief := g.lease("lasting"), g.lease("brief")
	renew := api.RenewInput{LeaseID: lasting.Lease.ID}
	call(t, g.admin, api.OpRenew, api.RenewInput{LeaseID: brief.Lease.ID, TTLMs: 1000})
	call(t, g.admin, api.OpStatus, api.None{})
	g.startWorker("near", 2)
	w.dial()
	g.awaitWorker(w, api.Disconnected)
	fails(t, api.WorkerUnreachable, g.admin, api.OpRenew, renew)
	fails(t, api.WorkerUnreachable, g.admin, api.OpLeaseGet, api.LeaseChoice{RequesterID: "lasting"})
	g.refuses(api.RequesterAlreadyLeased, "lasting")
	eventually(t, "the brief lease has run out", func() bool { return len(call(t, g.admin, api.OpLeases, api.None{}).Leases) == 1 })
	g.lease("brief")

	w.dial(g.url())
	g.awaitWorker(w, api.Connected)
	call(t, g.admin, api.OpRenew, renew)
	g.awaitEvent("lease.expired", "leaseId", brief.Lease.ID)
}

func TestAWorkerThatStaysAwayIsForgottenAndCanReturn(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `"gateway": {"disconnectedRetentionMs": 1}`)
	w := g.startWorker("brief", 1)
	w.dial()
	g.awaitEvent("worker.removed", "workerId", w.id)
	w.dial(g.url())
	g.awaitWorker(w, api.Connected)
	g.lease("a")
}

func TestAWorkerSpeaksOnlyForItself(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	w := g.startWorker("honest", 1)
	refusal := func(other *worker) (code api.Code) {
		other.dial(g.url())
		eventually(t, other.label+" is refused", func() bool {
			if failure := other.self().Gateways[0].Error; failure != nil {
				code = failure.Code
			}
			return code != "" && code != api.RemoteUnreachable
		})
		return code
	}
	borrower := g.newWorker("borrower", 1)
	borrower.Restart()
	borrower.token = w.token
	must.Equal(t, "a second machine with the same token", refusal(borrower), api.Forbidden)
	borrower.token = g.token(api.TokenOperator)
	must.Equal(t, "a token of another role", refusal(borrower), api.Forbidden)

	namesake := g.newWorker("namesake", 1)
	must.Succeed(t, os.WriteFile(namesake.Home.File("instance.json"), fmt.Appendf(nil, `{"instanceId": %q}`, w.id), 0o600))
	namesake.Restart()
	must.Equal(t, "another token under the same id", refusal(namesake), api.Forbidden)
	namesake.Stop()

	_, err := (&client.Remote{Access: client.Access{URL: g.url(), Token: w.token.Secret}}).Dial(t.Context())
	must.Equal(t, "a session with a worker's token", api.CodeOf(err), api.Unauthenticated)

	call(t, g.admin, api.OpTokenRevoke, api.TokenID{ID: w.token.Token.ID})
	g.awaitWorker(w, api.Disconnected)
	must.Equal(t, "a revoked token", refusal(w), api.Unauthenticated)
	w.token = g.token(api.TokenWorker)
	w.dial(g.url())
	g.awaitWorker(w, api.Connected)

	log, _ := json.Marshal([]any{g.log(), call(t, w.Connect("admin"), api.OpConfig, api.None{})})
	must.Equal(t, "the token is in the log or the settings", strings.Contains(string(log), w.token.Secret), false)
}

func TestCallersKeepTheirRightsThroughAGateway(t *testing.T) {
	t.Parallel()
	g := startGateway(t)
	g.startWorker("only", 1)
	token := g.token(api.TokenAgent)
	owner, watcher, other, viewer := g.dial(token), g.dial(token), g.dial(g.token(api.TokenAgent)), g.dial(g.token(api.TokenViewer))
	pushes := make(chan string, 4)
	for name, conn := range map[string]*client.Conn{"owner": owner, "watcher": watcher, "other": other} {
		conn.OnPush(func(kind string, _ json.RawMessage) { pushes <- name + " " + kind })
	}
	grant := call(t, owner, api.OpRequest, api.LeaseRequest{Want: browser})
	id := grant.Lease.ID
	fails(t, api.Forbidden, other, api.OpRenew, api.RenewInput{LeaseID: id})
	fails(t, api.Forbidden, other, api.OpScreenshot, api.LeaseChoice{LeaseID: id})
	fails(t, api.Forbidden, other, api.OpRequestGet, api.RequestInput{RequestID: grant.Lease.RequestID})
	fails(t, api.Forbidden, other, api.OpDoctor, api.DoctorInput{Worker: "only", Fix: true})
	fails(t, api.Forbidden, viewer, api.OpRelease, api.LeaseID{LeaseID: id})
	fails(t, api.UnsupportedInGatewayMode, g.admin, api.OpNuke, api.NukeInput{})
	must.Equal(t, "another's list", len(call(t, other, api.OpLeases, api.None{}).Leases), 0)
	asSent := api.Op[api.None, struct{ Leases []api.Lease }](api.OpLeases) // The client drops addresses from a LeasesOutput.
	must.Equal(t, "the address that a viewer is shown", call(t, viewer, asSent, api.None{}).Leases[0].Address, "")
	must.Equal(t, "the screen", string(call(t, owner, api.OpScreenshot, api.LeaseChoice{}).PNG), "the screen of "+grant.Device.ID)
	call(t, other, api.OpDoctor, api.DoctorInput{Worker: "only"})

	call(t, owner, api.OpRelease, api.LeaseID{LeaseID: id})
	must.Equal(t, "who is told", <-pushes, "watcher lease-lost")
	g.awaitEvent("lease.released", "leaseId", id)
	var story []string
	for _, e := range g.log() {
		if e.Payload["requestId"] == grant.Lease.RequestID && !strings.HasPrefix(e.Event, "device.") {
			story = append(story, e.Event)
		}
	}
	slices.Sort(story)
	must.Equal(t, "the request's events", strings.Join(story, " "), "lease.granted lease.released lease.requested request.dispatched request.granted")
	must.Equal(t, "further pushes", len(pushes), 0)
}

func TestALoneGatewayTakesItsFleetIntoACluster(t *testing.T) {
	t.Parallel()
	first := startGateway(t)
	w := first.startWorker("only", 1)
	token, held := first.token(api.TokenAgent), first.lease("holder")
	waiter := first.enqueue("waiter")
	first.awaitEvent("lease.granted", "leaseId", held.Lease.ID)

	ports := []int{daemontest.FreePort(t), daemontest.FreePort(t), daemontest.FreePort(t)}
	member := func(i int, secret string) string {
		return fmt.Sprintf(`"gateway": {"cluster": {"listen": "127.0.0.1:%d", "peers": ["127.0.0.1:%d", "127.0.0.1:%d", "127.0.0.1:%d"], "secret": %q}}`,
			ports[i], ports[0], ports[1], ports[2], secret)
	}
	const secret = "the same on each of them"
	first.restart(member(0, secret))
	first.awaitWorkerToRenew(held) // With no majority yet.
	second, third := startGateway(t, member(1, secret)), startGateway(t, member(2, "another secret altogether"))
	eventually(t, "the one with another secret is turned away", func() bool {
		log, _ := os.ReadFile(third.Home.Log())
		return strings.Contains(string(log), "another gateway.cluster.secret")
	})
	third.restart(member(2, secret))

	// The worker dials only the first, so the others reach it through that one.
	third.awaitWorker(w, api.Connected)
	eventually(t, "the waiter is in the cluster", func() bool { return third.waiters() == "waiter" })
	third.dial(token)
	third.refuses(api.RequesterAlreadyLeased, "holder")
	must.Equal(t, "the screen", string(call(t, third.admin, api.OpScreenshot, api.LeaseChoice{LeaseID: held.Lease.ID}).PNG), "the screen of "+held.Device.ID)
	third.release(held)
	second.grantOf(waiter)
	third.awaitEvent("lease.released", "leaseId", held.Lease.ID)
	must.Equal(t, "the grants of the first lease in the log", len(slices.DeleteFunc(third.log(), func(e api.Event) bool {
		return e.Event != "lease.granted" || e.Payload["leaseId"] != held.Lease.ID
	})), 1)

	// Gateways that are asked at the same moment still give a requester one place.
	refusals := make(chan api.Code)
	for _, g := range []*gateway{first, second, third} {
		go func() {
			_, err := try(t, g.admin, api.OpSubmit, g.ask("racer"))
			refusals <- api.CodeOf(err)
		}()
	}
	codes := []api.Code{<-refusals, <-refusals, <-refusals}
	slices.Sort(codes)
	must.Equal(t, "the outcomes", [3]api.Code(codes), [3]api.Code{"", api.RequesterAlreadyLeased, api.RequesterAlreadyLeased})

	// The third is lost for good, and a new one takes its place.
	listed := func(state string) (ids []string) {
		for _, g := range call(t, first.admin, api.OpGatewayList, api.None{}).Gateways {
			if g.State == state {
				ids = append(ids, g.ID)
			}
		}
		return ids
	}
	fails(t, api.BadRequest, first.admin, api.OpGatewayRemove, api.GatewayID{ID: listed(api.GatewayLeader)[0]})
	third.Stop()
	fourth := startGateway(t, member(2, secret))
	eventually(t, "the lost gateway is removed", func() bool {
		lost := listed(api.Disconnected)
		_, err := try(t, first.admin, api.OpGatewayRemove, api.GatewayID{ID: strings.Join(lost, "")})
		return err == nil
	})
	eventually(t, "the cluster is whole", func() bool { return len(listed(api.GatewayCurrent)) == 2 })
	second.Stop()
	eventually(t, "the new one makes the majority", func() bool {
		_, err := try(t, fourth.admin, api.OpSubmit, fourth.ask("later"))
		return err == nil
	})
	must.Equal(t, "the queue", fourth.waiters(), "racer later")
}

func (g *gateway) awaitWorkerToRenew(grant api.Grant) {
	g.Helper()
	eventually(g, "the lease is renewed", func() bool {
		_, err := try(g, g.admin, api.OpRenew, api.RenewInput{LeaseID: grant.Lease.ID})
		if code := api.CodeOf(err); err != nil && code != api.WorkerUnreachable && code != api.FleetUnavailable {
			g.Fatalf("the renew failed for good: %v", err)
		}
		return err == nil
	})
}
