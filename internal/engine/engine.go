// Package engine runs the pool. One loop applies inputs, commits what they decided, and only
// then answers callers and starts driver work. Inputs that arrive during a commit share the next.
package engine

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/store"
)

// Store is where the engine's decisions last.
type Store interface {
	Load() (pool.State, error)
	Commit([]pool.Change, []pool.Event, store.LogBounds) error
	// Room fails when the disk is too full for new work.
	Room() error
}

// Drivers finds a platform's driver.
type Drivers interface {
	Get(ctx context.Context, platform string) (driver.Driver, error)
}

// Options are an engine's parts.
type Options struct {
	Store    Store
	Drivers  Drivers
	Settings pool.Settings
	Log      *slog.Logger
	// Ports gives each device a free port of the host for its holder. It may be nil.
	Ports *driver.Ports
	// Wall reads the clock that runs on while the host sleeps. Default: the system's.
	Wall func() time.Time
}

const (
	maxBatch = 1024
	// Timers stop while the host sleeps, so the wall clock is looked at this often while a lease exists.
	wallCheck = 10 * time.Second
	// A larger gap between the two clocks means that the host slept.
	sleepThreshold = 2 * time.Second
	retryCommit    = time.Second
)

// Engine is safe for concurrent use.
type Engine struct {
	Options
	inbox   chan *input
	stop    context.CancelFunc
	stopped chan struct{}
	Hub

	// The rest belongs to the loop.
	pool       *pool.Pool // nil after a failed commit
	dropped    *pool.Pool
	restarted  bool
	unsaved    []*input // to be offered again
	retryAt    time.Time
	wall, tick time.Time
	slept      time.Duration
	waiters    map[string][]*waiter // by request
	conditions []*condition
	tasks      map[taskKey]*task
	workers    sync.WaitGroup
}

// input is one call into the loop.
type input struct {
	apply func(*pool.Pool) error
	// view says that apply only reads, and so needs no commit.
	view bool
	// insistent inputs have no caller to fail, and are offered again until they are committed.
	insistent bool
	// settled, if set, runs in the loop once the outcome is known.
	settled func(committed bool)
	err     error
	done    chan struct{}
}

// Start loads the stored state and starts the loop, whose first step adopts what the last daemon left.
func Start(options Options) (*Engine, error) {
	if options.Wall == nil {
		options.Wall = time.Now
	}
	ctx, stop := context.WithCancel(context.Background())
	e := &Engine{
		Options: options, inbox: make(chan *input, maxBatch), stop: stop, stopped: make(chan struct{}),
		waiters: map[string][]*waiter{}, tasks: map[taskKey]*task{},
		wall: options.Wall().Round(0), tick: time.Now(),
	}
	if err := e.load(); err != nil {
		stop()
		return nil, err
	}
	go e.run(ctx)
	return e, nil
}

// Stop ends the loop and the driver work under way. Devices keep running.
func (e *Engine) Stop() {
	e.stop()
	<-e.stopped
	e.workers.Wait()
}

// Do applies an input to the pool, and returns once what it decided is on disk.
func (e *Engine) Do(apply func(*pool.Pool) error) error { return e.call(&input{apply: apply}) }

// View reads the pool as it is on disk.
func (e *Engine) View(read func(p *pool.Pool, now api.Millis) error) error {
	return e.call(&input{view: true, apply: func(p *pool.Pool) error { return read(p, api.At(e.wall)) }})
}

// Emit adds an event to the log, without waiting for it.
func (e *Engine) Emit(module, name string, payload api.Fields) {
	e.post(&input{apply: func(p *pool.Pool) error { p.Emit(module, name, payload); return nil }})
}

// Configure replaces the settings. They hold even if the commit that follows fails.
func (e *Engine) Configure(settings pool.Settings) {
	_ = e.Do(func(p *pool.Pool) error {
		e.Settings = settings
		p.Configure(settings)
		return nil
	})
}

func (e *Engine) post(in *input) {
	select {
	case e.inbox <- in:
	case <-e.stopped:
	}
}

func (e *Engine) call(in *input) error {
	in.done = make(chan struct{})
	e.post(in)
	select {
	case <-in.done:
	case <-e.stopped:
		select {
		case <-in.done:
		default:
			return pool.Stopping()
		}
	}
	return in.err
}
