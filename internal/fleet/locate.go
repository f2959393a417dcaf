package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/pool"
)

// locate finds the worker that has a lease, without the fleet's store.
func (g *Gateway) locate(ctx context.Context, leaseID string) (found *worker, err error) {
	id := workerOf(leaseID)
	if id == "" { // One of a worker's own agents may have it.
		g.survey(ctx, func(w *worker) {
			if !slices.ContainsFunc(w.leases(), func(l api.Lease) bool { return l.ID == leaseID }) {
				return
			} else if found != nil {
				err = api.Errorf(api.BadRequest, "workers %s and %s both claim lease %s; act on it from its own machine", found.name(), w.name(), leaseID)
			}
			found = w
		})
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if found = cmp.Or(found, g.workers[id]); found == nil && strings.HasPrefix(leaseID, id+".lse_") {
		// This gateway may be new, or behind. A holder gives up a lease that is called unknown.
		return nil, g.cannotReach(&worker{id: id, member: member{WorkerRef: api.WorkerRef{ID: id}}})
	}
	if found == nil || found.Removed {
		return nil, pool.UnknownLease(leaseID)
	}
	return found, err
}

// choose finds the worker that has the leases which a choice means.
func (g *Gateway) choose(ctx context.Context, caller pool.Caller, choice api.LeaseChoice) (chosen *worker, err error) {
	if choice.LeaseID != "" {
		return g.locate(ctx, choice.LeaseID)
	}
	mayHave := func(w *worker) bool {
		for e := range w.entries {
			if len(e.held()) > 0 && pool.MayMean(choice, caller, e.Grants[0].Lease) {
				return true
			}
		}
		return false
	}
	grants, err := gather(ctx, g, mayHave, caller, api.OpLeaseGet, choice)
	if len(grants) == 0 && !g.ready() {
		err = g.unavailable()
	} else if len(grants) == 0 {
		g.locked(func() {
			for _, w := range g.members() {
				if !w.online() && mayHave(w) {
					err = g.cannotReach(w)
				}
			}
		})
	}
	var ids []string
	for w, grant := range grants {
		chosen, ids = w, append(ids, grant.Lease.ID)
	}
	switch {
	case err != nil && api.CodeOf(err) != api.UnknownLease:
		return nil, err
	case len(ids) > 1:
		return nil, pool.Ambiguous(choice, ids)
	case chosen == nil:
		return nil, pool.NoneChosen(choice)
	}
	return chosen, nil
}

// workerOf is the id of the worker that a gateway's lease is on, or "" for another kind of id.
func workerOf(leaseID string) string {
	if id, _, found := strings.Cut(leaseID, "."); found {
		return id
	}
	return ""
}
