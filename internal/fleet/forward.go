package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/service"
)

// redialPatience is how long a call waits for a worker that has only just gone, and may be on its way to another gateway.
const redialPatience = 1500 * time.Millisecond

// unreachable reports whether a call failed without the worker's word on it.
func unreachable(err error) bool {
	code := api.CodeOf(err)
	return code == api.DaemonConnectionLost || code == api.DaemonStopping || code == api.WorkerUnreachable ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func (w *worker) unreachable() *api.Error {
	return api.Errorf(api.WorkerUnreachable, "worker %s cannot be reached; its leases stand until their deadlines, so try again, or see `simlock worker list`", w.name()).
		With(api.Fields{"workerId": w.id})
}

// cannotReach blames this gateway while it is cut off from the others, so that the caller turns to one of those.
func (g *Gateway) cannotReach(w *worker) error {
	if g.alone() {
		return g.unavailable()
	}
	return w.unreachable()
}

// callAs runs an operation on a worker, which judges the caller's rights as it does its own callers'.
func callAs[In, Out any](ctx context.Context, conn *client.Conn, caller pool.Caller, op api.Op[In, Out], in In) (out Out, err error) {
	payload, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	return client.Call(ctx, conn, api.Op[service.ForwardInput, Out](service.OpForward), service.ForwardInput{Caller: caller, Type: op.Name, Payload: payload})
}

// connection returns the worker's, unless that is the one that has failed already.
func (g *Gateway) connection(ctx context.Context, w *worker, failed *client.Conn) (*client.Conn, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	limit := w.awaySince.Add(redialPatience)
	if w.online() {
		limit = time.Now().Add(redialPatience)
	}
	for !w.online() || w.conn == failed {
		if ctx.Err() != nil || time.Now().After(limit) {
			return nil, g.cannotReach(w)
		}
		news := w.news.Next()
		g.mu.Unlock()
		select {
		case <-news:
		case <-time.After(time.Until(limit)):
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
	return w.conn, nil
}

// forward runs an operation on a worker. One that is safe to repeat outlasts the loss of one connection.
func forward[In, Out any](ctx context.Context, g *Gateway, w *worker, caller pool.Caller, op api.Op[In, Out], in In) (out Out, err error) {
	var conn *client.Conn
	for again := op.Reads || op.Name == api.OpRenew.Name; ; again = false {
		if conn, err = g.connection(ctx, w, conn); err != nil {
			return out, err
		}
		if out, err = callAs(ctx, conn, caller, op, in); !unreachable(err) || ctx.Err() != nil {
			return out, err
		}
		if !again {
			g.locked(func() { err = g.cannotReach(w) })
			return out, err
		}
	}
}
