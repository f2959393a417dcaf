package fleet

import (
	"cmp"
	"context"
	"slices"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/service"
)

// onLease forwards an operation to the worker of the lease that it is about.
func onLease[In, Out any](ctx context.Context, g *Gateway, caller pool.Caller, choice api.LeaseChoice, op api.Op[In, Out], in In) (out Out, err error) {
	w, err := g.choose(ctx, caller, choice)
	if err != nil {
		return out, err
	}
	return forward(ctx, g, w, caller, op, in)
}

func (g *Gateway) renew(ctx context.Context, call service.Call, in api.RenewInput) (api.Renewed, error) {
	w, err := g.locate(ctx, in.LeaseID)
	if err == nil {
		err = g.settings().CheckTTL(in.TTLMs)
	}
	if err != nil {
		return api.Renewed{}, err
	}
	return forward(ctx, g, w, call.Caller, api.OpRenew, in)
}

func (g *Gateway) release(ctx context.Context, call service.Call, in api.LeaseID) (api.LeaseID, error) {
	w, err := g.locate(ctx, in.LeaseID)
	if err != nil {
		return in, err
	}
	defer call.Ending(in.LeaseID)()
	return forward(ctx, g, w, call.Caller, api.OpRelease, in)
}

func (g *Gateway) notices(ctx context.Context, call service.Call, in api.NoticesInput) (api.NoticesOutput, error) {
	w, err := g.locate(ctx, in.LeaseID)
	if err != nil {
		return api.NoticesOutput{}, err
	}
	return forward(ctx, g, w, call.Caller, api.OpNotices, in)
}

func (g *Gateway) getLease(ctx context.Context, call service.Call, in api.LeaseChoice) (api.Grant, error) {
	return onLease(ctx, g, call.Caller, in, api.OpLeaseGet, in)
}

func (g *Gateway) saveBaseline(ctx context.Context, call service.Call, in api.BaselineInput) (api.Baseline, error) {
	w, err := g.choose(ctx, call.Caller, in.Lease)
	if err != nil {
		return api.Baseline{}, err
	}
	saved, err := forward(ctx, g, w, call.Caller, api.OpBaselineSave, in)
	if err != nil {
		return saved, err
	}
	g.refresh(ctx, func(other *worker) bool { return other == w })
	g.locked(func() { saved.Worker = w.WorkerRef })
	return saved, nil
}

// endEverywhere runs an operation that ends leases on every worker, and fails if one that has such leases is away.
func endEverywhere[In, Out any](ctx context.Context, g *Gateway, call service.Call, ends func(api.Lease) bool, op api.Op[In, Out], in In) (map[*worker]Out, error) {
	var ids []string
	var missed error
	g.survey(ctx, func(w *worker) {
		for _, l := range slices.DeleteFunc(w.leases(), func(l api.Lease) bool { return !call.Owns(l.OwnerID) || !ends(l) }) {
			if ids = append(ids, l.ID); !w.online() {
				missed = w.unreachable()
			}
		}
		for e := range w.entries { // It may have been away since before this gateway started.
			if !w.online() && len(e.held()) > 0 && call.Owns(e.Owner) && ends(e.Grants[0].Lease) {
				missed = w.unreachable()
			}
		}
	})
	defer call.Ending(ids...)()
	answers, err := gather(ctx, g, everyWorker, call.Caller, op, in)
	if err == nil {
		err = missed
	}
	return answers, err
}

func (g *Gateway) releaseAll(ctx context.Context, call service.Call, in api.None) (api.LeaseIDs, error) {
	answers, err := endEverywhere(ctx, g, call, func(api.Lease) bool { return true }, api.OpReleaseAll, in)
	out := api.LeaseIDs{LeaseIDs: []string{}}
	for _, answer := range answers {
		out.LeaseIDs = append(out.LeaseIDs, answer.LeaseIDs...)
	}
	return out, err
}

func (g *Gateway) releaseRun(ctx context.Context, call service.Call, in api.RunID) (api.RunReleased, error) {
	out := api.RunReleased{LeaseIDs: []string{}, RequestIDs: []string{}}
	waiting := map[string]*entry{}
	syncing, cancel := g.patiently(ctx)
	defer cancel()
	unsure := g.sync(syncing) // The leases can go even so.
	g.locked(func() {
		for _, e := range g.book.queue {
			if e.rev > 0 && e.RunID == in.RunID && call.Owns(e.Owner) {
				waiting[e.ID] = e
			}
		}
	})
	for id, e := range waiting { // First, or they would be given the devices that come free.
		outcome, err := g.end(ctx, e, pool.Cancelled())
		if err != nil {
			return out, err
		}
		if outcome.Result == api.WasCancelled {
			out.RequestIDs = append(out.RequestIDs, id)
		}
	}
	answers, err := endEverywhere(ctx, g, call, func(l api.Lease) bool { return l.RunID == in.RunID }, api.OpReleaseRun, in)
	for _, answer := range answers {
		out.LeaseIDs = append(out.LeaseIDs, answer.LeaseIDs...)
	}
	return out, cmp.Or(err, unsure)
}
