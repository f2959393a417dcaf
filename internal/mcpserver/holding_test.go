package mcpserver

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
)

const anyIOS = `{"platform": "ios"}`

func TestALeaseHasTheTTLAskedForAndIsRenewedWithNoToolCall(t *testing.T) {
	r := newRig(t, startDaemon(t))
	must.Equal(r, "ttlMs", r.lease(`{"platform": "ios", "ttlMs": 3000}`).Lease.TTLMs, 3000)
	r.eventually("a renew follows the one at the grant", func() bool { return r.renews.Load() >= 2 })
}

func TestALeaseIsKeptAcrossARestartByATimerThatNeverLaunches(t *testing.T) {
	r := newRig(t, startDaemon(t))
	lease := r.lease(anyIOS).Lease
	mayLaunch, dials := r.mayLaunch.Load(), r.dials.Load()
	r.daemon.Stop()
	r.eventually("the holder has tried twice", func() bool { return r.dials.Load() >= dials+2 })
	renews := r.renews.Load()
	r.daemon.Restart()
	r.eventually("it renews", func() bool { return r.renews.Load() > renews })
	must.Equal(r, "dials that may launch", r.mayLaunch.Load(), mayLaunch)

	r.stillHolds(lease)
	r.daemon.Stop()
	r.eventually("it has noticed", func() bool { return r.open.Load() == 0 })
	receive(r, r.call("lease_status", "{}"))
	must.Equal(r, "dials that may launch, after a tool call", r.mayLaunch.Load(), mayLaunch+1)
}

func TestPushesAreRelayedOnceAndFromANewConnectionToo(t *testing.T) {
	r := newRig(t, startDaemon(t))
	first := r.lease(anyIOS).Lease
	r.daemon.IOS.Crash(first.DeviceID)
	r.heard("warning", first, "crashed")
	r.heard("info", first, "")

	r.daemon.Stop()
	r.eventually("it has noticed", func() bool { return r.open.Load() == 0 })
	renews := r.renews.Load()
	r.daemon.Restart()
	r.eventually("it renews", func() bool { return r.renews.Load() > renews })
	r.stillHolds(first) // A read waits for the replay.
	// The end of a lease is also found in the event log, so only a crash shows that pushes come.
	r.daemon.IOS.Crash(first.DeviceID)
	r.heard("warning", first, "crashed")
	r.heard("info", first, "")
	asAdmin(r, api.OpReleaseAll, api.None{})
	r.heard("warning", first, api.ReasonKilled)
	r.heardNoMore()
	r.heardNoMore()
}

func TestAPushWhoseEventWasLostIsNotRepeatedByTheReplay(t *testing.T) {
	r := newRig(t, startDaemon(t))
	r.rewrite.Store(strings.NewReplacer(`"push":"`+api.PushOwnEvent+`"`, `"push":"lost"`))
	lease := r.lease(anyIOS).Lease
	r.daemon.IOS.Crash(lease.DeviceID)
	r.heard("warning", lease, "crashed")
	r.heard("info", lease, "")
	r.rewrite.Store(nil)
	r.daemon.Stop()
	r.eventually("it has noticed", func() bool { return r.open.Load() == 0 })
	r.daemon.Restart()
	receive(r, r.call("lease_status", "{}")) // A read waits for the replay.
	r.heardNoMore()
}

func TestTheLossOfAnotherLeaseOfThePrincipalIsRelayed(t *testing.T) {
	r := newRig(t, startDaemon(t))
	must.Equal(r, "held", succeeded[leaseStatus](r, r.call("lease_status", "{}")).Held, false)
	other, err := r.daemon.Connect("ana").Request(t.Context(), api.LeaseRequest{Want: api.Want{Platform: api.IOS}}, nil)
	r.check(err)
	must.Equal(r, "held", succeeded[leaseStatus](r, r.call("lease_status", "{}")).Held, false)
	asAdmin(r, api.OpReleaseAll, api.None{})
	r.heard("warning", other.Lease, api.ReasonKilled)
}

func TestAClientOfTheNewestRevisionIsSentNoLogMessage(t *testing.T) {
	r := newRigAt(t, startDaemon(t), "2026-07-28")
	asAdmin(r, api.OpRelease, api.LeaseID{LeaseID: r.lease(anyIOS).Lease.ID})
	r.eventually("the loss is known", func() bool { return !succeeded[leaseStatus](r, r.call("lease_status", "{}")).Held })
	r.lease(anyIOS)
	must.Equal(r, "log messages", len(r.messages), 0)
}

func TestAReleaseIsNotAnnounced(t *testing.T) {
	r := newRig(t, startDaemon(t))
	lease := r.lease(anyIOS).Lease
	must.Equal(r, "the answer", succeeded[released](r, r.call("release_simulator", byID(lease))), released{api.LeaseID{LeaseID: lease.ID}, true})
	must.Equal(r, "leases", len(r.standing()), 0)
	r.heardNoMore()
}

func TestRenewingResumesAfterAReleaseThatFailsForNow(t *testing.T) {
	r := newRig(t, startDaemon(t))
	lease := r.lease(anyIOS).Lease
	renews := make(chan int32, 1)
	r.eventually("the first renew is sent", func() bool { return r.renews.Load() == 1 })
	r.onRelease.Store(new(func() *api.Error { renews <- r.renews.Load(); return api.Errorf(api.StorageFailed, "the disk is full") }))
	r.failed(r.call("release_simulator", byID(lease)), api.StorageFailed, "the disk is full")
	r.stillHolds(lease)
	before := receive(r, renews)
	r.eventually("it renews", func() bool { return r.renews.Load() > before })
	succeeded[released](r, r.call("release_simulator", byID(lease)))
	r.heardNoMore()
}

func TestAReleaseIsSentAgainAfterAFailureThatPasses(t *testing.T) {
	r := newRig(t, startDaemon(t))
	lease := r.lease(anyIOS).Lease
	r.onRelease.Store(new(func() *api.Error {
		r.onRelease.Store(new(func() *api.Error { return api.Errorf(api.FleetUnavailable, "no majority") }))
		return api.Errorf(api.WorkerUnreachable, "no uplink")
	}))
	succeeded[released](r, r.call("release_simulator", byID(lease)))
	must.Equal(r, "releases sent, and leases left", [2]int{int(r.releases.Load()), len(r.standing())}, [2]int{3, 0})
	r.heardNoMore()
}

func TestAFarLeaseThatCannotBeBroughtIsGivenBackThoughCalledReused(t *testing.T) {
	r := newRig(t, daemontest.Start(t, daemonConfig))
	for _, leadsToADB := range []string{"PATH", "HOME", "ANDROID_HOME", "ANDROID_SDK_ROOT"} {
		t.Setenv(leadsToADB, t.TempDir())
	}
	r.rewrite.Store(strings.NewReplacer(`"epoch":`, `"gateway":true,"epoch":`, `"timing":`, `"reused":true,"timing":`, `"platform":"ios"`, `"platform":"android"`))
	r.failed(r.call("lease_simulator", anyIOS), api.NoDriver, "needs adb")
	must.Equal(r, "leases", len(r.standing()), 0)
}

func TestRenewingDoesNotResumeForALeaseLostDuringItsRelease(t *testing.T) {
	r := newRig(t, startDaemon(t))
	lease := r.lease(anyIOS).Lease
	sent, answer := make(chan struct{}), make(chan *api.Error)
	r.onRelease.Store(new(func() *api.Error { close(sent); return <-answer }))
	release := r.call("release_simulator", byID(lease))
	receive(r, sent)
	asAdmin(r, api.OpReleaseAll, api.None{})
	r.heard("warning", lease, api.ReasonKilled)
	before := r.renews.Load()
	answer <- api.Errorf(api.Internal, "not now")
	r.failed(release, api.Internal, "not now")
	if r.heardNoMore(); r.renews.Load() > before+1 { // That takes a lease of its own, which is renewed once.
		t.Error("the lost lease was renewed")
	}
}

func TestShutdownReleasesEveryLeaseAndEndsAWait(t *testing.T) {
	r := newRig(t, startDaemon(t))
	r.lease(`{"platform": "ios", "count": 2}`)
	r.lease(`{"platform": "ios", "name": "b"}`)
	waiting := r.call("lease_simulator", `{"platform": "ios", "name": "c"}`)
	r.queued()
	r.signal()
	r.failed(waiting, api.SessionClosed, "shutting down")
	receive(r, r.exited)
	must.Equal(r, "leases", len(r.standing()), 0)
	must.Equal(r, "connections", r.open.Load(), 0)
}

func TestAGrantThatLandsDuringShutdownIsReleased(t *testing.T) {
	r := newRig(t, startDaemon(t))
	granted, land := make(chan struct{}), make(chan struct{})
	r.onGrant.Store(new(func() { close(granted); <-land }))
	waiting := r.call("lease_simulator", anyIOS)
	receive(r, granted)
	r.signal()
	r.eventually("it tries to cancel", func() bool { return r.cancels.Load() > 0 })
	close(land)
	r.failed(waiting, api.SessionClosed, "")
	receive(r, r.exited)
	must.Equal(r, "leases", len(r.standing()), 0)
}

// Shutdown can begin between a grant's arrival and its keeping, which no client can time.
func TestAGrantThatIsYetToBeKeptAtShutdownIsReleased(t *testing.T) {
	r := newRig(t, startDaemon(t))
	holder, err := client.Hold(t.Context(), client.HoldOptions{Dial: r.Dial, Request: api.LeaseRequest{Want: api.Want{Platform: api.IOS}}})
	r.check(err)
	ctx, shutDown := context.WithCancel(t.Context())
	shutDown()
	p := &place{session: &session{ctx: ctx}}
	must.Equal(r, "the answer", api.CodeOf(p.keep(holder, nil)), api.SessionClosed)
	must.Equal(r, "leases", len(r.standing()), 0)
}

func TestShutdownGivesUpOnADaemonThatDoesNotAnswer(t *testing.T) {
	r := newRig(t, startDaemon(t))
	r.lease(`{"platform": "ios", "name": "a"}`)
	r.lease(`{"platform": "ios", "name": "b"}`)
	r.onRelease.Store(new(func() *api.Error { <-t.Context().Done(); return api.Errorf(api.Internal, "too late") }))
	r.check(r.hangUp())
	receive(r, r.exited)
	r.eventually("only the stuck release is left", func() bool { return len(r.standing()) == 1 })
}

func TestShutdownWithNoConnectionNeitherReconnectsNorReleases(t *testing.T) {
	r := newRig(t, startDaemon(t))
	r.lease(anyIOS)
	r.daemon.Stop()
	r.eventually("it has noticed", func() bool { return r.open.Load() == 0 })
	mayLaunch := r.mayLaunch.Load()
	r.signal()
	select {
	case <-r.exited:
	case <-time.After(time.Second): // One that waits for a daemon gets it.
	}
	r.daemon.Restart()
	receive(r, r.exited)
	must.Equal(r, "dials that may launch", r.mayLaunch.Load(), mayLaunch)
	must.Equal(r, "releases", r.releases.Load(), 0)
	must.Equal(r, "leases", len(r.standing()), 1)
}

func TestAWaitThatAStopEndsDoesNotBlockTheNextOne(t *testing.T) {
	r := newRig(t, startDaemon(t))
	full := r.lease(`{"platform": "ios", "count": 3, "name": "all"}`)
	waiting := r.call("lease_simulator", anyIOS)
	r.queued()
	r.daemon.Stop()
	r.failed(waiting, api.DaemonConnectionLost, "call lease_simulator again")
	r.daemon.Restart()
	succeeded[released](r, r.call("release_simulator", byID(full.Lease)))
	r.lease(anyIOS)
}
