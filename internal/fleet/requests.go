package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/service"
)

// submitPatience is how long a submit waits for a first word, which is the grant if a spare is ready.
const submitPatience = time.Second

func (g *Gateway) admitCall(ctx context.Context, call service.Call, in api.LeaseRequest) (*admission, error) {
	ask, err := call.Ask(in)
	if err != nil {
		return nil, err
	}
	return g.admit(ctx, call.Principal, ask)
}

// request waits for the answer.
func (g *Gateway) request(ctx context.Context, call service.Call, in api.LeaseRequest) (api.Grant, error) {
	a, err := g.admitCall(ctx, call, in)
	if err != nil {
		return api.Grant{}, err
	}
	var told api.Progress
	shown, err := g.watch(ctx, call.Caller, a.entry, func(r api.Request) bool {
		if r.Stage != api.StageResolving && pool.IsNews(told, r.Progress, told.QueuePosition) {
			told = r.Progress
			call.Progress(told)
		}
		return false
	})
	g.leave(a.entry, err == nil || a.reused)
	if err != nil {
		return api.Grant{}, err
	} else if shown.Error != nil {
		return api.Grant{}, shown.Error
	}
	return a.current(ctx, call, *shown.Grant)
}

// current brings a grant that was made earlier up to date.
func (a *admission) current(ctx context.Context, call service.Call, grant api.Grant) (api.Grant, error) {
	if !a.repeated && !a.reused {
		return grant, nil
	}
	all := grant.All()
	for i, granted := range all {
		id := granted.Lease.ID
		var err error
		if a.reused { // The caller counts on a full TTL from its grant.
			_, err = a.renew(ctx, call, api.RenewInput{LeaseID: id, TTLMs: a.ask.TTL})
		}
		var latest api.Grant
		if err == nil {
			latest, err = a.getLease(ctx, call, api.LeaseChoice{LeaseID: id})
		}
		if api.CodeOf(err) == api.UnknownLease {
			return grant, pool.LeaseEnded(id)
		} else if err != nil {
			return grant, err
		}
		all[i] = latest.Granted
	}
	return api.Grant{Granted: all[0], More: all[1:], Reused: a.reused}, nil
}

// submit returns as soon as the request is under way.
func (g *Gateway) submit(ctx context.Context, call service.Call, in api.LeaseRequest) (api.Request, error) {
	in.IdempotencyKey = cmp.Or(in.IdempotencyKey, rand.Text())
	a, err := g.admitCall(ctx, call, in)
	if err != nil {
		return api.Request{}, err
	}
	defer g.leave(a.entry, true)
	waiting, cancel := context.WithTimeout(ctx, submitPatience)
	defer cancel()
	shown, _ := g.watch(waiting, call.Caller, a.entry, func(r api.Request) bool { return r.Stage != api.StageResolving })
	if shown.Grant != nil {
		*shown.Grant, err = a.current(ctx, call, *shown.Grant)
	} else if shown.Error != nil && !a.repeated {
		err = shown.Error
	}
	return shown, err
}

func (g *Gateway) getRequest(ctx context.Context, call service.Call, in api.RequestInput) (shown api.Request, err error) {
	e, err := g.find(ctx, in.RequestID, call.Sees)
	if err != nil {
		return shown, err
	}
	g.locked(func() {
		if shown = e.View(call.Caller, e.progress); call.Owns(e.Owner) {
			e.listeners++
			g.follow(e)
		}
	})
	if call.Owns(shown.OwnerID) {
		defer g.leave(e, true)
	}
	waiting, cancel := context.WithTimeout(ctx, in.WaitMs.Duration())
	defer cancel()
	seen := cmp.Or(in.After, shown.Cursor)
	shown, err = g.watch(waiting, call.Caller, e, func(r api.Request) bool { return r.Cursor != seen })
	if waiting.Err() != nil {
		err = context.Cause(ctx)
	}
	return shown, err
}

// find looks twice, since another gateway may have stored the request a moment ago.
func (g *Gateway) find(ctx context.Context, id string, allowed func(owner string) bool) (e *entry, err error) {
	ctx, cancel := g.patiently(ctx)
	defer cancel()
	if g.locked(func() { e = g.book.byID[id] }); e == nil {
		if err := g.sync(ctx); err != nil {
			return nil, err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if e = g.book.byID[id]; e == nil {
		return nil, pool.CheckAccess(nil, id, allowed)
	}
	return e, pool.CheckAccess(&e.Request, id, allowed)
}

// watch shows enough each change of a request, until it ends or enough returns true.
func (g *Gateway) watch(ctx context.Context, caller pool.Caller, e *entry, enough func(api.Request) bool) (shown api.Request, err error) {
	for {
		var news <-chan struct{}
		if g.locked(func() { shown, news = e.View(caller, e.progress), e.news.Next() }); shown.Ended() || enough(shown) {
			return shown, nil
		}
		select {
		case <-news:
		case <-ctx.Done():
			return shown, context.Cause(ctx)
		case <-g.node.Company().Done(): // The others may grant it, and nobody here would hear.
			return shown, g.unavailable()
		case <-g.ctx.Done():
			return shown, pool.Stopping()
		}
	}
}

// leave counts one listener less. A request without a key is given up unless its answer was heard.
func (g *Gateway) leave(e *entry, heard bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if e.listeners, e.askedAt, e.attendedAt = e.listeners-1, time.Now(), time.Now(); e.Key != "" || heard {
		return
	}
	g.spawn(func() {
		_, _ = g.end(g.ctx, e, pool.Unheard()) // If this fails, the chores try again.
		g.locked(func() {
			if e.Grants != nil && e.on != nil {
				g.undo(e.on, e.Current.Attempt)
			}
		})
	})
}

// end cancels a request unless it has its answer.
func (g *Gateway) end(ctx context.Context, e *entry, cause *api.Error) (out api.CancelOutput, err error) {
	_, err = g.change(ctx, func() (*write, error) {
		if !e.Ended() {
			out.Result = api.WasCancelled
			return e.rewrite().fail("cancelled", cause), nil
		}
		if out.Result == "" || e.Error == nil {
			out = api.CancelOutput{Result: api.NotCancellable, LeaseIDs: e.LeaseIDs()}
		}
		return nil, nil
	})
	return out, err
}

func (g *Gateway) cancel(ctx context.Context, call service.Call, in api.CancelInput) (api.CancelOutput, error) {
	if in.RequestID == "" {
		var err error
		if in.RequestID, err = g.identify(ctx, call.Principal, in); in.RequestID == "" {
			return api.CancelOutput{Result: api.NotFound}, err
		}
	}
	e, err := g.find(ctx, in.RequestID, call.Owns)
	if err != nil {
		return api.CancelOutput{}, err
	}
	return g.end(ctx, e, pool.Cancelled())
}

// identify finds the request that a cancel names. A key that has none is spent, in case its request is still on the way.
func (g *Gateway) identify(ctx context.Context, principal string, in api.CancelInput) (id string, err error) {
	ctx, cancel := g.patiently(ctx)
	defer cancel()
	if err := g.sync(ctx); err != nil {
		return "", err
	}
	spent := request{Request: pool.Request{Ask: pool.Ask{Key: in.IdempotencyKey}, ID: "req_" + uuid.NewString(), Owner: principal, Error: pool.Cancelled(), SpentAt: now()}}
	look := func() (*write, error) {
		e := g.book.byKey[key{principal, in.IdempotencyKey}]
		if in.IdempotencyKey == "" {
			live := g.book.live[cmp.Or(in.RequesterID, principal)]
			if at := slices.IndexFunc(live, func(e *entry) bool { return !e.Ended() }); at >= 0 {
				e = live[at]
			}
		}
		switch {
		case e == nil && in.IdempotencyKey != "":
			return &write{record: record{Request: &spent}}, nil
		case e != nil && e.rev == 0:
			return nil, errAgain
		case e != nil && e.ID != spent.ID:
			id = e.ID
		}
		return nil, nil
	}
	seq, err := g.change(ctx, look)
	if seq > 0 { // The request may have come in while its key was being spent.
		_, err = g.change(ctx, look)
	}
	return id, err
}
