package pool

import (
	"errors"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/must"
)

var errBroken = errors.New("broken")

func TestACrashedDeviceComesBackUnderItsLease(t *testing.T) {
	w := newWorld(t, "{}")
	lease := w.lease("ana", "ios/a")
	w.crash(lease.DeviceID)
	w.end(Recover, failing(errBroken))
	w.pass(5*time.Second - time.Millisecond)
	must.Equal(t, "jobs during the backoff", len(w.jobs), 0)
	w.restart(time.Millisecond)
	w.end(Recover, func(r *Result) { r.Instance.Address = "elsewhere" })

	must.Equal(t, "pushes", len(w.pushes), 2)
	must.Equal(t, "first push", w.pushes[0].Kind, api.PushDeviceUnhealthy)
	must.Equal(t, "second push", w.pushes[1], Push{"ana", api.PushDeviceRecovered, api.LeasePush{LeaseID: lease.ID, DeviceID: lease.DeviceID, Attempts: 2, Address: "elsewhere"}})
	must.Equal(t, "the lease's address", w.state().Leases[0].Address, "elsewhere")
	must.Equal(t, "watched again", w.watches[lease.DeviceID], true)
}

func TestADeviceThatCannotComeBackWithItsDataEndsItsLease(t *testing.T) {
	for name, mishap := range map[string]func(*world, string){
		"data lost": func(w *world, id string) {
			w.crash(id)
			w.end(Recover, failing(errBroken), func(r *Result) { r.Lost = true })
		},
		"deleted": func(w *world, _ string) { w.pass(30 * time.Second); w.end(Probe, seeing(api.Missing)) },
		"erased":  func(w *world, _ string) { w.pass(30 * time.Second); w.end(Probe, seeing(api.Erased)) },
		"never restarts": func(w *world, id string) {
			w.crash(id)
			for range 3 {
				w.pass(20 * time.Second)
				w.end(Recover, failing(errBroken))
			}
		},
		"keeps crashing": func(w *world, id string) {
			for range 4 {
				w.settle()
				w.crash(id)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "{}")
			mishap(w, w.lease("ana", "ios/a").DeviceID)
			must.Equal(t, "reason", w.logged("lease.released", "reason"), "device-lost")
		})
	}
}

func TestAHangNeedsTwoReadingsAndNotLookingProvesNothing(t *testing.T) {
	w := newWorld(t, "{}")
	lease := w.lease("ana", "ios/a", ttl(time.Hour))
	for _, reading := range []func(*Result){seeing(api.Hung), seeing(api.Running), seeing(api.Hung), func(r *Result) { r.Condition, r.Err = api.Missing, errBroken }} {
		w.pass(30 * time.Second)
		w.end(Probe, reading)
	}
	must.Equal(t, "pushes", len(w.pushes), 0)
	w.pass(30 * time.Second)
	w.end(Probe, seeing(api.Hung))
	for range 10 {
		w.end(Recover, failing(api.Errorf(api.NoDriver, "the tools are gone")))
		w.pass(5 * time.Second)
	}
	must.Equal(t, "live", w.live(lease), true)
}

func TestRecoveriesTakeTurns(t *testing.T) {
	w := newWorld(t, "{}")
	first, second := w.lease("ana", "ios/a"), w.lease("bob", "ios/a")
	w.crash(first.DeviceID)
	w.crash(second.DeviceID)
	must.Equal(t, "under way", len(w.jobs), 1)
	w.release(first)
	must.Equal(t, "next", w.end(Recover), second.DeviceID)
}

func TestASpareThatDiesIsGivenUp(t *testing.T) {
	w := newWorld(t, "{}")
	spare := w.spare("ios/a")
	w.crash(spare)
	if w.lease("ana", "ios/a").DeviceID == spare {
		t.Error("it was granted")
	}
}

func TestAnIdleDeviceIsShutDownBootedOnDemandAndAtLastDeleted(t *testing.T) {
	w := newWorld(t, "{}")
	wanted, unwanted := w.spare("ios/a"), w.spare("ios/b")
	w.pass(10 * time.Minute)
	w.settle()
	must.Equal(t, "state", w.stateOf(wanted), api.Shutdown)
	must.Equal(t, "running", w.pool.Status(w.now).Capacity[api.Global].Running, 0)
	must.Equal(t, "device", w.lease("ana", "ios/a", ttl(2*time.Hour)).DeviceID, wanted)
	w.pass(50 * time.Minute)
	w.settle()
	must.Equal(t, "states", [2]api.State{w.stateOf(wanted), w.stateOf(unwanted)}, [2]api.State{api.Leased, api.Deleted})
	must.Equal(t, "rules", w.logged("cleanup.executed", "ruleName"), "idle-shutdown idle-shutdown idle-destroy")
}

func TestDiskPressureDeletesIdleDevicesSoonerOnThatVolumeOnly(t *testing.T) {
	w := newWorld(t, "{}")
	tight, roomy := w.spare("ios/a"), w.spare("android/a")
	w.pass(11 * time.Minute)
	w.settle()
	free := map[string]uint64{"ios": 1 << 30, "android": 100 << 30}
	w.step(func(p *Pool) { must.Equal(t, "proposed", p.Cleanup(true, "", free)[0].Target, tight) })
	must.Equal(t, "after a dry run", w.stateOf(tight), api.Shutdown)
	for range 2 {
		w.step(func(p *Pool) { p.Sampled(Sample{AvailableMemoryPercent: 90, FreeBytes: free}) })
	}
	w.settle()
	must.Equal(t, "states", [2]api.State{w.stateOf(tight), w.stateOf(roomy)}, [2]api.State{api.Deleted, api.Shutdown})
	must.Equal(t, "announced", w.logged("disk.pressure-detected", "platform"), "ios")
}

func TestMemoryPressureShedsSparesAndThenPausesNewDevices(t *testing.T) {
	w := newWorld(t, fixed(`{"maxRunning": 9}`))
	sample := func(percent float64) {
		w.step(func(p *Pool) { p.Sampled(Sample{AvailableMemoryPercent: percent}) })
		w.settle()
	}
	held, spare := w.lease("ana", "ios/a"), w.spare("ios/b")
	sample(15)
	must.Equal(t, "spare", w.stateOf(spare), api.Deleted)
	sample(5)
	id := w.ask("bob", "ios/a")
	must.Equal(t, "waits for", w.progress[id][0].WaitingFor, api.WaitMemoryPressure)
	sample(50)
	w.stillWaiting(id)
	w.pass(time.Minute)
	sample(50)
	w.granted(id)
	must.Equal(t, "live", w.live(held), true)
}

func TestAFailedDestructionIsRetriedWithBackoffAndHoldsItsSlot(t *testing.T) {
	w := newWorld(t, fixed(`{"maxRunning": 1}`))
	lease := w.lease("ana", "ios/a")
	w.release(lease)
	id := w.ask("bob", "ios/a")
	w.end(Shutdown, failing(errBroken))
	for _, wait := range []time.Duration{30, 60, 120, 240, 300, 300} {
		w.end(Destroy, failing(errBroken))
		w.pass(wait*time.Second - time.Millisecond)
		must.Equal(t, "jobs before the retry", len(w.jobs), 0)
		w.pass(time.Millisecond)
	}
	must.Equal(t, "state", w.stateOf(lease.DeviceID), api.Quarantined)
	must.Equal(t, "stranded after", w.logged("device.quarantine-stranded", "attempts"), "3")
	w.stillWaiting(id)
	w.settle()
	w.granted(id)
}

func TestARestartDestroysWhatWasHalfMade(t *testing.T) {
	w := newWorld(t, "{}")
	id := w.ask("ana", "ios/a", keyed("k"))
	half := w.end(Create)
	w.restart(0)
	_, _ = w.submit(Ask{Requester: "ana", Wants: wants("ios/a"), Key: "k"})
	w.settle()
	must.Equal(t, "state", w.stateOf(half), api.Deleted)
	w.granted(id)
}

func TestLoweringALimitEvictsOnlyIdleDevices(t *testing.T) {
	w := newWorld(t, fixed(`{"maxRunning": 3}`))
	first, second, spare := w.lease("ana", "ios/a"), w.lease("bob", "ios/a"), w.spare("ios/a")
	w.configure(fixed(`{"maxRunning": 1}`))
	w.settle()
	must.Equal(t, "outcome", [3]bool{w.live(first), w.live(second), w.stateOf(spare) == api.Deleted}, [3]bool{true, true, true})
	must.Equal(t, "over the limit", w.pool.Status(w.now).Capacity[api.Global].OverLimit, true)
}

func TestTheDoctorReportsDriftAndFixesOnlyUnusedDevices(t *testing.T) {
	w := newWorld(t, fixed(`{"maxRunning": 9}`))
	lease := w.lease("ana", "ios/a")
	stopped, erased, missing := w.spare("ios/b"), w.spare("ios/c"), w.spare("ios/d")
	w.ask("bob", "ios/e")
	w.pass(61 * time.Second)
	diagnose := func(fix bool) (kinds string) {
		sightings := w.pool.Examinable()
		for i, s := range sightings {
			sightings[i].Condition = map[string]api.Condition{lease.DeviceID: api.Stopped, stopped: api.Stopped, erased: api.Erased, missing: api.Missing}[s.Device.ID]
		}
		w.step(func(p *Pool) {
			for _, finding := range p.Diagnose(sightings, fix) {
				kinds += finding.Kind + " "
			}
		})
		return kinds
	}
	const all = "foreign-state-change foreign-state-change foreign-provenance-change registry-device-missing stalled-transition "
	must.Equal(t, "findings", diagnose(false), all)
	must.Equal(t, "untouched", w.stateOf(stopped), api.Ready)
	must.Equal(t, "findings that are fixed", diagnose(true), all)
	w.settle()
	must.Equal(t, "findings afterwards", diagnose(false), "foreign-state-change ")
	must.Equal(t, "live", w.live(lease), true)
}

func TestTheDoctorExpiresALeaseThatOutlivedItsDeadline(t *testing.T) {
	w := newWorld(t, "{}")
	lease := w.lease("ana", "ios/a")
	w.now += 60 * minute
	w.pool.Advance(w.now, 60*minute)
	w.step(func(p *Pool) { must.Equal(t, "finding", p.Diagnose(nil, true)[0].Kind, api.FindingExpiredLease) })
	must.Equal(t, "live", w.live(lease), false)
}

func TestHistoryIsBounded(t *testing.T) {
	w := newWorld(t, "{}")
	for range 2 * keptDeleted {
		w.release(w.lease("ana", "ios/a"))
	}
	w.settle()
	must.Equal(t, "records", len(w.stored), keptDeleted+1) // And one of timings.
}
