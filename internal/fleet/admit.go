package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/fleet/cluster"
	"github.com/simlock/simlock/internal/pool"
)

// admission is a request on its way into the fleet's store.
type admission struct {
	*Gateway
	ask   pool.Ask
	owner string
	id    string
	// rev is the requester's last message, if the store had to be asked for that.
	rev uint64
	// sure says that the view has been synced and every worker asked for a report, as they must be for a refusal.
	sure bool

	// The outcome is an entry that has the caller as a listener. It was there before if it is repeated or reused.
	entry            *entry
	repeated, reused bool
}

var (
	errAgain  = errors.New("another call of the same requester is being stored")
	errUnsure = errors.New("the view may be too old to refuse on")
)

// admit stores a request, or finds the one that has its key or holds its name. One that is refused is not kept.
func (g *Gateway) admit(ctx context.Context, owner string, ask pool.Ask) (*admission, error) {
	ctx, cancel := g.patiently(ctx)
	defer cancel()
	a := &admission{Gateway: g, ask: ask, owner: owner, id: "req_" + uuid.NewString()}
	g.learnFits(ctx, kindOf(ask))
	for err := ctx.Err(); ; {
		if err != nil {
			if err := g.recoverFrom(ctx, err); err != nil {
				return nil, err
			}
		}
		g.refresh(ctx, func(w *worker) bool {
			return a.sure || slices.ContainsFunc(g.book.live[ask.Requester], func(e *entry) bool { return e.on == w })
		})
		var next *write
		g.locked(func() { next, err = a.decide() })
		switch {
		case errors.Is(err, errAgain):
			err = cluster.ErrConflict
			continue
		case errors.Is(err, errUnsure):
			if a.sure, err = true, g.sync(ctx); err != nil {
				return nil, err
			}
			continue
		case next == nil:
			return a, err
		}
		_, err = g.put(ctx, next)
		if errors.Is(err, cluster.ErrConflict) {
			// The view may lack a message only because it has forgotten it, or have one that the store has dropped.
			if last, err := g.state.Last(ctx, next.filter); err == nil && g.state.Await(ctx, last.Seq) == nil {
				a.rev = last.Seq + 1
			}
		}
		stored := false
		g.locked(func() {
			if stored = a.entry.rev > 0; !stored {
				g.book.forget(a.entry)
			}
			g.settle(a.entry)
		})
		if stored {
			return a, nil
		}
	}
}

// decide returns the write of a new request, or none if the caller has its entry already.
func (a *admission) decide() (*write, error) {
	settings, b := a.settings(), &a.book
	if e := cmp.Or(b.byID[a.id], b.byKey[key{a.owner, a.ask.Key}]); e != nil {
		if e.rev == 0 {
			return nil, errAgain
		}
		a.repeated = e.ID != a.id
		if err := settings.CheckRepeat(&e.Request, a.ask); err != nil {
			return nil, err
		}
		a.attend(e)
		return nil, nil
	}
	if err := settings.CheckTTL(a.ask.TTL); err != nil {
		return nil, err
	}
	var held []string
	waiting := false
	for _, e := range b.live[a.ask.Requester] {
		if e.rev == 0 {
			return nil, errAgain
		}
		ids := e.held()
		if len(ids) == len(e.Wants) && e.Owner == a.owner && a.ask.AsksAgain(e.Tags) && slices.Equal(e.Wants, a.ask.Wants) {
			a.reused = true
			a.attend(e)
			return nil, nil
		}
		held, waiting = append(held, ids...), waiting || !e.Ended()
	}
	if err := cmp.Or(settings.CheckRequester(a.ask, held, waiting), pool.CheckQueue(len(b.queue))); err != nil {
		return nil, a.refuse("already-leased", api.AsError(err))
	}
	return a.enqueue(settings)
}

func (a *admission) enqueue(settings pool.Settings) (*write, error) {
	b := &a.book
	// A gateway whose clock is behind must not let a younger request pass.
	r := request{DefaultTTL: settings.Lease.DefaultTTLMs, Request: pool.Request{
		Ask: a.ask, ID: a.id, Owner: a.owner, CreatedAt: now(), Rank: settings.Rank(max(b.lastAge, now()), a.ask.Priority), Order: b.lastOrder + 1,
	}}
	if r.Key == "" {
		r.Gateway = a.node.Run
	}
	e := b.add(r)
	e.busy = true
	v := a.plan(e)
	if v.to == nil && (v.refusal != nil || e.NoWait) {
		if b.forget(e); v.refusal != nil {
			return nil, a.refuse("unresolvable-spec", v.refusal)
		}
		return nil, a.refuse("no-wait", e.NoneFree(v.queued))
	}

	next := e.rewrite().emitRequest("lease.requested", api.Fields{"requestSpec": r.Wants[0], "waitPolicy": r.WaitPolicy()})
	if next.filter, next.rev = requesterSubject(r.Requester)+"*", b.lastRev[r.Requester]; a.rev > 0 {
		next.rev = a.rev - 1
	}
	if e.moveTo(v.to); v.to != nil {
		next.dispatch(v.to)
	} else {
		next.Request.QueuedAt = now()
		next.emitRequest("lease.queued", api.Fields{"queuePosition": v.queued.QueuePosition, "waitingFor": v.queued.WaitingFor})
	}
	a.attend(e)
	return next, nil
}

func (a *admission) attend(e *entry) {
	a.entry = e
	e.listeners++
	a.follow(e)
}

func (a *admission) refuse(reason string, err *api.Error) error {
	if !a.sure {
		return errUnsure
	}
	event := newEvent(a.owner, "gateway", "lease.rejected", api.Fields{
		"requestId": a.id, "requester": a.ask.Requester, "platform": a.ask.Wants[0].Platform, "requestSpec": a.ask.Wants[0], "reason": reason, "code": err.Code,
	})
	a.outbox.add(letter{logged: event, own: true})
	return err
}

// held lists the leases of a request that may still stand.
func (e *entry) held() (ids []string) {
	switch {
	case e.Grants == nil || e.on == nil:
	case e.reported():
		for _, l := range e.on.leases() {
			if slices.Contains(e.LeaseIDs(), l.ID) {
				ids = append(ids, l.ID)
			}
		}
	case e.on.online() || time.Since(e.on.awaySince) < e.Grants[0].Lease.TTLMs.Duration():
		return e.LeaseIDs()
	}
	return ids
}
