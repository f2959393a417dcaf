package pool

import (
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/must"
)

func tagged(tags api.Tags) func(*Ask) { return func(a *Ask) { a.Tags = tags } }

func TestOnlyAnExplicitNameGetsTheSameLeaseAgain(t *testing.T) {
	w := newWorld(t, "{}")
	named, unnamed := api.Tags{Scope: "tree", Name: "checkout"}, api.Tags{Scope: "tree"}
	lease := w.lease("ana", "ios/a", tagged(named))
	again, err := w.submit(Ask{Requester: "ana", Wants: wants("ios/a"), Tags: named})
	must.Equal(t, "error", err, nil)
	must.Equal(t, "lease", again.Grant.Lease.ID, lease.ID)
	must.Equal(t, "reused", again.Grant.Reused, true)
	_, err = w.submit(Ask{Requester: "ana", Wants: wants("ios/b"), Tags: named})
	must.Equal(t, "another model", api.CodeOf(err), api.RequesterAlreadyLeased)

	_, err = w.submit(Ask{Requester: "ana", Wants: wants("ios/a"), Tags: api.Tags{Scope: "another tree", Name: "checkout"}})
	must.Equal(t, "another scope", api.CodeOf(err), api.RequesterAlreadyLeased)

	w.lease("ci", "android/a", tagged(api.Tags{Name: "tests", RunID: "1"}))
	for run, want := range map[string]bool{"1": true, "": true, "2": false} {
		_, err = w.submit(Ask{Requester: "ci", Wants: wants("android/a"), Tags: api.Tags{Name: "tests", RunID: run}})
		must.Equal(t, "shared with run "+run, err == nil, want)
	}

	w.lease("bob", "ios/a", tagged(unnamed))
	_, err = w.submit(Ask{Requester: "bob", Wants: wants("ios/a"), Tags: unnamed})
	must.Equal(t, "no name", api.CodeOf(err), api.RequesterAlreadyLeased)
}

func TestALeaseIsFoundOnlyFromItsOwnScopeAndNeverGuessed(t *testing.T) {
	w := newWorld(t, fixed(`{"maxRunning": 9}`))
	first := w.lease("ana", "ios/a", tagged(api.Tags{Scope: "tree", Name: "first"}))
	w.lease("bob", "ios/a", tagged(api.Tags{Scope: "tree", Name: "second"}))
	pair := w.lease("cy", "ios/a android/a", tagged(api.Tags{Scope: "pair"}))
	for choice, want := range map[api.LeaseChoice]string{
		{Scope: "tree", Name: "first"}:           first.DeviceID,
		{Scope: "tree"}:                          string(api.BadRequest),
		{Scope: "elsewhere"}:                     string(api.UnknownLease),
		{Scope: "pair"}:                          string(api.BadRequest),
		{Scope: "pair", Platform: "ios"}:         pair.DeviceID,
		{LeaseID: pair.ID, Platform: "android"}:  w.answers[pair.RequestID].Grant.More[0].Device.ID,
		{LeaseID: first.ID, Platform: "android"}: string(api.BadRequest),
	} {
		device, err := w.pool.LeasedDevice(Caller{Principal: "ana", Admin: true}, choice)
		must.Equal(t, choice.Scope+choice.Name+choice.Platform, device.ID+string(api.CodeOf(err)), want)
	}
}

func TestNoticesAreTakenOnceAndSurviveARestart(t *testing.T) {
	w := newWorld(t, "{}")
	lease := w.lease("ana", "ios/a")
	w.crash(lease.DeviceID)
	w.settle()
	kinds := func(after *int) (list string) {
		w.restart(0)
		w.step(func(p *Pool) {
			out, _ := p.Notices(ana, lease.ID, after)
			for _, notice := range out.Notices {
				list += notice.Kind + " "
			}
		})
		return list
	}
	must.Equal(t, "first", kinds(nil), "device-unhealthy device-recovered ")
	must.Equal(t, "second", kinds(nil), "")
	w.release(lease)
	must.Equal(t, "resumed", kinds(new(1)), "device-recovered lease-lost ")
}

func TestAViewerSeesLeasesButNotHowToReachThem(t *testing.T) {
	w := newWorld(t, "{}")
	lease, viewer := w.lease("ana", "ios/a", keyed("k")), Caller{Principal: "eve", Viewer: true}
	grant, _ := w.pool.Grant(viewer, api.LeaseChoice{LeaseID: lease.ID})
	request, _ := w.pool.Request(viewer, lease.RequestID)
	must.Equal(t, "lease", grant.Lease.ID+request.Grant.Lease.ID, lease.ID+lease.ID)
	must.Equal(t, "addresses", grant.Device.Address+grant.Lease.Address+grant.Environment[api.EnvDeviceAddress]+request.Grant.Device.Address+
		w.pool.Leases(viewer)[0].Address+w.pool.Devices(viewer, w.now)[0].Address, "")
}
