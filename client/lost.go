package client

import (
	"cmp"
	"context"
	"fmt"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/await"
)

// LostError says that the lease itself has ended, or can no longer be confirmed.
type LostError struct {
	api.LeasePush
	// Cause is the failed renew, when the holder found out for itself.
	Cause error
}

func (e *LostError) Error() string { return fmt.Sprintf("lease %s was lost (%s)", e.LeaseID, e.Reason) }

// Lost asks the daemon whether the leases still stand, since a tool can miss its device before the news
// of a lease's end has come. It returns nil if they do, or if there is no answer before ctx ends.
func (h *Holder) Lost(ctx context.Context) (loss *LostError) {
	if !await.Closed(h.done) {
		if loss = h.askAfter(ctx); loss == nil && !h.losing.Load() { // The news can cut the question short.
			return nil
		}
		select {
		case <-h.done: // The news has the better reason.
		case <-ctx.Done():
			return loss
		}
	}
	heard, _ := h.err.(*LostError)
	return cmp.Or(heard, loss)
}

func (h *Holder) askAfter(ctx context.Context) *LostError {
	s, _ := h.route.connect(ctx, false)
	if s == nil {
		return nil
	}
	for _, g := range h.Grant().All() {
		if _, err := Call(ctx, s.Conn, api.OpLeaseGet, api.LeaseChoice{LeaseID: g.Lease.ID}); api.CodeOf(err) == api.UnknownLease {
			return &LostError{api.LeasePush{LeaseID: g.Lease.ID, DeviceID: g.Lease.DeviceID, Reason: api.ReasonRenewRejected}, err}
		}
	}
	return nil
}
