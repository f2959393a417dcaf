package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/store"
)

const logBytes = 1 << 30 // Above the default, so that none of the events is dropped.

func (b *bench) console() {
	h := b.newHost(object{"eventLog": object{"maxBytes": logBytes}})
	defer h.close()
	events := b.size(1_000_000, 20_000)
	oldest, leases := h.fillLog(events)
	h.startImaginary()
	lease, w := h.lease(api.IOS), b.newWeb(h.port, h.operatorToken())
	page := b.newWeb(h.port, decode[api.NewToken](w.do(http.MethodPost, api.ConsolePath+"api/sign-in", nil)).Secret)
	search := func(filter api.EventFilter, want int) func() {
		return func() {
			if found := decode[api.FoundEvents](page.do(http.MethodPost, api.ConsolePath+"api/events.search", filter)); len(found.Events) != want {
				check(fmt.Errorf("%+v found %d events, not %d", filter, len(found.Events), want))
			}
		}
	}

	table("Call", "First", "Median", "Slowest", "Renews meanwhile: median, 99th percentile")
	for _, c := range []struct {
		name string
		do   func()
	}{
		{"`simlock stats --since 7d`, as a process", func() {
			if grants := decode[api.UsageOutput](h.cli("stats", "--since", "7d")).Total.Grants; grants != leases+1 {
				check(fmt.Errorf("stats counted %d grants, not %d", grants, leases+1))
			}
		}},
		{"Usage page, a week", func() {
			page.do(http.MethodPost, api.ConsolePath+"api/usage.get", api.UsageInput{SinceMs: api.In(7 * 24 * time.Hour)})
		}},
		{"Usage page, a day", func() { page.do(http.MethodPost, api.ConsolePath+"api/usage.get", nil) }},
		{"Devices, queue and workers", func() { page.do(http.MethodPost, api.ConsolePath+"api/overview", nil) }},
		{"Activity, unfiltered", search(api.EventFilter{}, 100)},
		{"Activity of the oldest lease", search(api.EventFilter{Text: oldest}, 3)},
		{"Activity, where every event must be tried", search(api.EventFilter{Names: []string{"device."}, Text: "agent-"}, 0)},
		{"`/metrics`", func() { w.do(http.MethodGet, "/metrics", nil) }},
		{"Nothing, for a tenth of a second", func() { time.Sleep(100 * time.Millisecond) }},
		{"The same, while another program keeps one core busy", func() {
			ctx, stop := context.WithTimeout(h.ctx, 100*time.Millisecond)
			defer stop()
			_ = exec.CommandContext(ctx, "sh", "-c", "while :; do :; done").Run() // It can only be killed.
		}},
	} {
		var took samples
		renews := h.renewDuring(lease.ID, func() {
			for range b.size(20, 3) {
				took.time(c.do)
			}
		})
		row(c.name, ms(took[0]), ms(took.median()), ms(took.percentile(100)), ms(renews.median())+", "+ms(renews.percentile(99)))
	}
	row("Target", "200 ms", "200 ms", "", "as with nothing")
	note("The log has %d made-up events of %d leases over six days, each lease with a requester of its own and no renewals, which is the hardest mix. "+
		"Calls run back to back, from a daemon that has just started, while another connection renews every 2 ms. The daemon then has %s.",
		events, leases, figure(residentMiB(h.pid), " MiB"))
}

func (h *host) renewDuring(leaseID string, do func()) (renews samples) {
	ctx, stop := context.WithCancel(h.ctx)
	defer stop()
	together(2, func(i int) {
		if i == 0 {
			defer stop()
			do()
			return
		}
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			renews.time(func() { call(h, api.OpRenew, api.RenewInput{LeaseID: leaseID}) })
		}
	})
	return renews
}

// fillLog writes the events of whole leases, as the pool words them, before the daemon starts.
func (h *host) fillLog(count int) (oldestLease string, leases int) {
	db := must(store.Open(filepath.Join(h.dir, "simlock.db"), func() (store.Seed, error) { return store.Seed{}, nil }))
	defer func() { _ = db.Close() }()
	const span = api.Millis(6 * 24 * time.Hour / time.Millisecond)
	start, random := api.At(time.Now())-span, rand.New(rand.NewPCG(1, 2))
	var batch []pool.Event
	for written := 0; written < count; leases++ {
		lease, device, request := "lse_"+uuid.NewString(), "dev_"+uuid.NewString(), "req_"+uuid.NewString()
		platform, wait := api.Platforms()[leases%3], api.Millis(int(random.ExpFloat64()*5000))
		emit := func(name string, payload api.Fields) {
			if payload["platform"] = platform; strings.HasPrefix(name, "lease.") {
				payload["requester"], payload["requestId"] = fmt.Sprint("agent-", leases), request
			}
			at := start + span*api.Millis(written)/api.Millis(count)
			batch, written = append(batch, pool.Event{Event: api.Event{Timestamp: at, Event: name, Module: "bench", Payload: payload}}), written+1
		}
		emit("lease.requested", api.Fields{"requestSpec": api.Want{Platform: platform}, "waitPolicy": "wait"})
		emit("device.provisioned", api.Fields{"deviceId": device, "spec": api.Spec{Platform: platform}, "driver": platform, "duration": wait / 2})
		emit("device.ready", api.Fields{"deviceId": device, "bootDuration": api.Millis(random.IntN(30_000))})
		emit("lease.granted", api.Fields{"leaseId": lease, "deviceId": device, "source": "booted", "waitMs": wait, "queuedMs": max(0, wait-5000)})
		emit("lease.released", api.Fields{"leaseId": lease, "deviceId": device, "reason": "explicit", "queuedMs": max(0, wait-5000), "heldMs": api.Millis(random.IntN(600_000))})
		emit("device.reclaimed", api.Fields{"leaseId": lease, "deviceId": device, "strategy": "delete", "duration": wait / 4})
		emit("device.deleted", api.Fields{"deviceId": device, "initiator": "lease-engine"})
		if leases == 0 {
			oldestLease = lease
		}
		if len(batch) >= 10_000 || written >= count {
			check(h.ctx.Err())
			check(db.Commit(nil, batch, store.LogBounds{Retention: 2 * span, MaxBytes: logBytes}))
			batch = nil
		}
	}
	return oldestLease, leases
}
