package service

import (
	"context"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/engine"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/store"
	"github.com/simlock/simlock/internal/tunnel"
)

// Host is the service of a machine that has devices, and its Backend.
type Host struct {
	*Service
	Engine  *engine.Engine
	Drivers *driver.Set
	tunnels tunnel.Server
	// Self names this machine, and says how it stands with its gateways.
	Self func() api.Worker
}

// NewHost makes the service of this machine's own devices.
func NewHost(parts Parts, e *engine.Engine, drivers *driver.Set) *Host {
	s := &Host{Engine: e, Drivers: drivers}
	s.tunnels.AllowOtherUsers = parts.Config.Get().Drivers.AllowOtherUsers
	parts.Backend = s
	s.Service = New(parts)
	Handle(s.Service, api.OpCatalog, s.catalog)
	Handle(s.Service, api.OpStatus, s.status)
	Handle(s.Service, api.OpList, s.list)
	Handle(s.Service, api.OpRequest, s.request)
	Handle(s.Service, api.OpSubmit, s.submit)
	Handle(s.Service, api.OpRequestGet, s.getRequest)
	Handle(s.Service, api.OpCancel, s.cancel)
	Handle(s.Service, api.OpReleaseRun, s.releaseRun)
	Handle(s.Service, api.OpLeaseGet, s.getLease)
	Handle(s.Service, api.OpNotices, s.notices)
	Handle(s.Service, api.OpWarmList, s.listWarm)
	Handle(s.Service, api.OpWarmForget, s.forgetWarm)
	Handle(s.Service, api.OpBaselineSave, s.saveBaseline)
	Handle(s.Service, api.OpBaselineList, s.listBaselines)
	Handle(s.Service, api.OpBaselineRemove, s.removeBaseline)
	Handle(s.Service, api.OpRenew, s.renew)
	Handle(s.Service, api.OpRelease, s.release)
	Handle(s.Service, api.OpReleaseAll, s.releaseAll)
	Handle(s.Service, api.OpLeases, s.leases)
	Handle(s.Service, api.OpScreenshot, s.screenshot)
	Handle(s.Service, api.OpPassthrough, s.passthrough)
	Handle(s.Service, api.OpDoctor, s.doctor)
	Handle(s.Service, api.OpCleanup, s.cleanup)
	Handle(s.Service, api.OpNuke, s.nuke)
	Handle(s.Service, api.OpWorkerList, s.listSelf)
	gatewayOnly(s.Service, api.OpWorkerDrain)
	gatewayOnly(s.Service, api.OpWorkerUndrain)
	gatewayOnly(s.Service, api.OpWorkerRemove)
	gatewayOnly(s.Service, api.OpGatewayList)
	gatewayOnly(s.Service, api.OpGatewayRemove)
	return s
}

// Listen is Backend.Listen.
func (s *Host) Listen(principal string, hear func(pool.Push)) func() {
	return s.Engine.Listen(principal, hear)
}

// Logged is Backend.Logged.
func (s *Host) Logged() <-chan struct{} { return s.Engine.Logged() }

// Emit is Backend.Emit.
func (s *Host) Emit(module, name string, payload api.Fields) { s.Engine.Emit(module, name, payload) }

// AddToken is Backend.AddToken.
func (s *Host) AddToken(_ context.Context, token store.StoredToken) error {
	if token.Role == api.TokenWorker {
		return notAGateway()
	}
	if err := s.Store.AddToken(token); err != nil {
		return store.Failed(err)
	}
	return nil
}

// RemoveToken is Backend.RemoveToken.
func (s *Host) RemoveToken(_ context.Context, id string) (bool, error) {
	removed, err := s.Store.RemoveToken(id)
	if err != nil {
		return false, store.Failed(err)
	}
	return removed, nil
}

// await waits up to limit for holds, and fails only if ctx ends or the daemon stops.
func (s *Host) await(ctx context.Context, limit api.Millis, holds func(*pool.Pool) bool) error {
	waiting, cancel := context.WithTimeout(ctx, limit.Duration())
	defer cancel()
	if err := s.Engine.Await(waiting, holds); waiting.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}

// view reads one value from the pool.
func view[T any](s *Host, read func(p *pool.Pool, now api.Millis) T) (value T, err error) {
	err = s.Engine.View(func(p *pool.Pool, now api.Millis) error {
		value = read(p, now)
		return nil
	})
	return value, err
}

// find reads one value from the pool, or fails.
func find[T any](s *Host, read func(p *pool.Pool) (T, error)) (value T, err error) {
	err = s.Engine.View(func(p *pool.Pool, _ api.Millis) (err error) {
		value, err = read(p)
		return err
	})
	return value, err
}

// change applies one input to the pool, and returns its value once it is on disk.
func change[T any](s *Host, apply func(p *pool.Pool) (T, error)) (value T, err error) {
	err = s.Engine.Do(func(p *pool.Pool) (err error) {
		value, err = apply(p)
		return err
	})
	return value, err
}

// endLeases applies an input that ends leases, and keeps their loss from being pushed back to the caller.
func (s *Host) endLeases(call Call, end func(*pool.Pool) ([]string, error)) ([]string, error) {
	done := func() {}
	defer func() { done() }()
	return change(s, func(p *pool.Pool) ([]string, error) {
		ids, err := end(p)
		done = call.Ending(ids...)
		return ids, err
	})
}
