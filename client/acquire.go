package client

import (
	"cmp"
	"context"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/await"
)

// acquire gets the grant, and sends the request again under its key for as long as its outcome is unknown.
func (h *Holder) acquire(ctx context.Context) (grant api.Grant, err error) {
	request := h.options.Request
	// With no daemon to keep the request's timeout, we keep it.
	start, limit := time.Now(), request.TimeoutMs.Duration()
	if request.NoWait {
		limit = cmp.Or(limit, handshakeTimeout)
	}
	var stranded bool
	defer func() {
		if stranded && h.reconnects() {
			h.notify(Notice{Kind: NoticeStranded, Err: err})
		}
	}()
	s, err := h.route.connect(ctx, true)
	for retries := 0; ; {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			grant, stranded, err = s.request(ctx, request, h.options.OnProgress)
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return grant, cancelled(ctx)
		case passing(err) && s != nil && request.IdempotencyKey != "" && (limit == 0 || time.Since(start) < limit):
			if retries++; retries == 1 {
				h.notify(Notice{Kind: NoticeRetrying, Err: err})
			}
			stranded, err = true, pause(ctx, retries)
		case connectionLost(err) && h.reconnects():
			if s != nil {
				h.route.drop(s)
			}
			h.notify(Notice{Kind: NoticeDisconnected, Err: err})
			if s, err = h.rejoin(ctx, start, limit); err == nil {
				h.notify(Notice{Kind: NoticeReconnected})
			}
		default:
			return grant, err
		}
	}
}

// rejoin waits for the route's next socket.
func (h *Holder) rejoin(ctx context.Context, start time.Time, limit time.Duration) (*socket, error) {
	var late <-chan time.Time
	if limit > 0 {
		late = time.After(max(limit-time.Since(start), lastTry))
	}
	for {
		now := h.look()
		if now.socket != nil {
			return now.socket, nil
		} else if now.state == Parked || now.state == Disposed {
			return nil, now.failure
		}
		select {
		case <-now.changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-late:
			return nil, api.Errorf(api.QueueTimeout, "the daemon went away and was not back within %v; run `simlock daemon start` on its machine and ask again", limit)
		}
	}
}

// look is the route's, and tells the caller once in each outage of a failure that waiting may not mend.
func (h *Holder) look() view {
	now := h.route.look()
	if now.socket != nil {
		h.told = false
	} else if !h.told && api.CodeOf(now.failure) == api.DaemonStartupFailed {
		h.told = true
		h.notify(Notice{Kind: NoticeStartFailed, Err: now.failure})
	} else if !h.told && now.state == Parked && h.Grant().Lease.ID != "" {
		h.told = true
		h.notify(Notice{Kind: NoticeRenewFailed, Err: now.failure})
	}
	return now
}

func connectionLost(err error) bool {
	code := api.CodeOf(err)
	return code == api.DaemonConnectionLost || code == api.DaemonStopping
}

// passing reports whether a gateway could not get through just now, which says nothing about a lease.
func passing(err error) bool {
	code := api.CodeOf(err)
	return code == api.WorkerUnreachable || code == api.FleetUnavailable
}

// retryDelay is the pause before a retry, which counts from 1.
func retryDelay(retry int) time.Duration { return shortestWait << min(retry-1, 2) }

func pause(ctx context.Context, retry int) error {
	await.Pause(ctx, retryDelay(retry))
	return context.Cause(ctx)
}
