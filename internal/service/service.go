// Package service does each operation once, for every transport: validate, authorise, handle.
package service

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/config"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/schema"
	"github.com/simlock/simlock/internal/store"
	"github.com/simlock/simlock/internal/tunnel"
)

// Backend is what differs between a Host and a gateway, besides the operations that each handles.
type Backend interface {
	// Listen passes on every push about a principal's leases, until stop is called. hear must not block.
	Listen(principal string, hear func(pool.Push)) (stop func())
	// Logged returns a channel that is closed when the Store's event log next grows.
	Logged() <-chan struct{}
	Emit(module, name string, payload api.Fields)
	// AddToken and RemoveToken return once the Store shows the change.
	AddToken(context.Context, store.StoredToken) error
	RemoveToken(ctx context.Context, id string) (removed bool, err error)
	// Attach checks that a session may reach a lease's device. serve then carries that device's
	// traffic on a stream, and closes it when the lease, the stream or ctx ends.
	Attach(ctx context.Context, session *Session, leaseID string) (serve func(net.Conn), err error)
}

// Parts are what the daemon gives the service.
type Parts struct {
	Backend Backend
	// Gateway says that the devices are on other machines.
	Gateway bool
	// Alone reports whether a gateway is cut off from its cluster.
	Alone func() bool
	// Store has the event log and the tokens. A gateway's is its copy of the fleet's.
	Store  *store.Store
	Config *config.Live
	Log    *slog.Logger
	// AdminSecret makes a session admin.
	AdminSecret string
	// Stop asks the daemon to stop, and returns at once.
	Stop func()
}

// Service is safe for concurrent use.
type Service struct {
	Parts
	operations    map[string]operation
	stopping      atomic.Bool
	subscriptions atomic.Int64
	feed          feed
	scanning      chan struct{}
	issuing       sync.Mutex

	mu       sync.Mutex
	sessions map[*Session]bool
}

// Call is one call of an operation.
type Call struct {
	*Session
	// Progress hears how a lease request is getting on.
	Progress func(api.Progress)
}

type operation func(context.Context, Call, json.RawMessage) (any, error)

// New makes a service with the operations that every Backend shares.
func New(parts Parts) *Service {
	s := &Service{Parts: parts, operations: map[string]operation{}, sessions: map[*Session]bool{}, scanning: make(chan struct{}, 1)}
	Handle(s, OpAttach, s.attach)
	Handle(s, api.OpConfig, s.config)
	Handle(s, api.OpEventsReplay, s.replay)
	Handle(s, api.OpEventsSince, s.since)
	Handle(s, api.OpEventsSubscribe, s.subscribe)
	Handle(s, api.OpEventsUnsubscribe, s.unsubscribe)
	Handle(s, api.OpEventsSearch, s.search)
	Handle(s, api.OpUsage, s.usage)
	Handle(s, api.OpConsoleLink, s.consoleLink)
	Handle(s, api.OpTokenCreate, s.createToken)
	Handle(s, api.OpTokenList, s.listTokens)
	Handle(s, api.OpTokenRevoke, s.revokeToken)
	return s
}

// Handle serves an operation. Call it before the first session opens.
func Handle[In, Out any](s *Service, op api.Op[In, Out], handler func(context.Context, Call, In) (Out, error)) {
	decode := schema.Decoder[In](op.Strict)
	s.operations[op.Name] = func(ctx context.Context, call Call, payload json.RawMessage) (any, error) {
		in, err := decode(payload)
		if err != nil {
			return nil, err
		}
		if call.Viewer && !op.Reads {
			return nil, api.Errorf(api.Forbidden, "%s is not for a viewer, who only reads; use an agent or operator token", op.Name)
		}
		if op.Role == api.Admin && !call.Admin && !call.Viewer {
			return nil, needsAdmin(op.Name)
		}
		out, err := handler(ctx, call, in)
		if call.far() {
			tunnel.DropAddresses(&out)
		}
		return out, err
	}
}

func needsAdmin(what string) error {
	return api.Errorf(api.Forbidden, "%s needs the admin role; use an operator token, or run as the user who owns admin.token", what)
}

// Do runs the named operation. The payload must be a JSON value; empty and null count as {}.
func (c Call) Do(ctx context.Context, name string, payload json.RawMessage) (any, error) {
	s := c.service
	switch {
	case name == api.OpStop.Name && !c.Admin:
		return nil, needsAdmin(name)
	case name == api.OpStop.Name: // It works at any protocol version, so that an old daemon can be replaced.
		s.Refuse()
		s.Stop()
		return api.StopOutput{Stopping: true}, nil
	case c.mismatch != nil:
		return nil, c.mismatch
	case s.stopping.Load():
		return nil, pool.Stopping()
	case name == api.OpPassthrough.Name && c.far():
		return nil, tunnel.NoPassthrough()
	case s.operations[name] == nil:
		return nil, api.Errorf(api.UnknownRequest, "there is no operation %.64q; docs/protocol.md lists them", name)
	}
	return s.operations[name](ctx, c, payload)
}

// Do is Call.Do for a transport whose shapes are not the operations' own.
func Do[In, Out any](ctx context.Context, session *Session, op api.Op[In, Out], in In) (out Out, err error) {
	payload, err := json.Marshal(in)
	if err != nil {
		return out, api.Errorf(api.BadRequest, "%v", err)
	}
	result, err := Call{Session: session, Progress: func(api.Progress) {}}.Do(ctx, op.Name, payload)
	out, _ = result.(Out)
	return out, err
}

// Refuse answers every later call with api.DaemonStopping.
func (s *Service) Refuse() { s.stopping.Store(true) }

func (s *Service) config(context.Context, Call, api.None) (any, error) {
	s.Config.Refresh()
	return s.Config.Get(), nil
}
