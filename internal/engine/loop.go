package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/store"
)

func (e *Engine) run(ctx context.Context) {
	defer close(e.stopped)
	timer := time.NewTimer(0)
	defer timer.Stop()
	e.step(ctx, nil, true)
	for {
		e.schedule(timer)
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			e.step(ctx, nil, true)
		case first := <-e.inbox:
			batch := []*input{first}
			for len(batch) < maxBatch && len(e.inbox) > 0 {
				batch = append(batch, <-e.inbox)
			}
			e.step(ctx, batch, false)
		}
	}
}

func (e *Engine) schedule(timer *time.Timer) {
	switch {
	case !e.retryAt.IsZero():
		timer.Reset(time.Until(e.retryAt))
	case e.pool.Due() == pool.Never:
		timer.Stop()
	default:
		wait := (e.pool.Due() - api.At(e.Wall())).Duration()
		if e.pool.Leasing() {
			wait = min(wait, wallCheck)
		}
		timer.Reset(max(wait, time.Millisecond))
	}
}

func (e *Engine) load() error {
	state, err := e.Store.Load()
	if err != nil {
		return err
	}
	e.pool = pool.Load(state, e.Settings, func(prefix string) string { return prefix + uuid.NewString() })
	if e.dropped != nil {
		e.pool.Inherit(e.dropped)
		e.dropped = nil
	}
	// A commit that failed may have been written all the same, and nobody has been told what it decided.
	for id, waiters := range e.waiters {
		for range waiters {
			e.pool.Attach(id)
		}
		if update := e.pool.Standing(id); update.Final() {
			e.deliver(update)
		}
	}
	e.logged.Fire()
	return nil
}

// step takes one batch through the pool and the store.
func (e *Engine) step(ctx context.Context, batch []*input, timed bool) {
	e.readClocks()
	if e.pool == nil {
		if err := e.load(); err != nil {
			e.failed(append(e.unsaved, batch...), err)
			return
		}
	}
	// Views go first, while the pool holds nothing that is not on disk.
	batch = slices.DeleteFunc(batch, func(in *input) bool {
		if in.view {
			in.err = in.apply(e.pool)
			in.finish(true)
		}
		return in.view
	})
	if len(batch) == 0 && !timed {
		return
	}

	batch = append(e.unsaved, batch...)
	e.pool.Advance(api.At(e.wall), api.In(e.slept))
	if !e.restarted {
		e.pool.Restart()
	}
	for _, in := range batch {
		in.err = in.apply(e.pool)
	}
	out := e.pool.Flush()
	if len(out.Changes)+len(out.Events) > 0 {
		if err := e.Store.Commit(out.Changes, out.Events, store.LogBounds(e.Settings.EventLog)); err != nil {
			e.failed(batch, err)
			return
		}
	}
	e.restarted, e.unsaved, e.retryAt, e.slept = true, nil, time.Time{}, 0

	// Pushes go ahead of answers, so that a caller who has its answer has heard all that it caused.
	e.Publish(out)
	for _, in := range batch {
		in.finish(true)
	}
	for _, work := range out.Work {
		e.startWork(ctx, work)
	}
	for _, update := range out.Updates {
		e.deliver(update)
	}
	e.conditions = slices.DeleteFunc(e.conditions, func(c *condition) bool { return c.check(e.pool) })
}

func (e *Engine) readClocks() {
	wall, tick := e.Wall().Round(0), time.Now()
	if gap := wall.Sub(e.wall) - tick.Sub(e.tick); gap > sleepThreshold {
		e.Log.Info("The host slept", "for", gap.Round(time.Second).String())
		e.slept += gap
	}
	e.wall, e.tick = wall, tick
}

// failed drops the pool, which is ahead of the store, and fails the batch's calls.
func (e *Engine) failed(batch []*input, cause error) {
	if e.retryAt.IsZero() {
		e.Log.Error("A commit failed", "error", cause.Error())
	}
	e.dropped = cmp.Or(e.pool, e.dropped)
	e.pool, e.unsaved, e.retryAt = nil, nil, time.Now().Add(retryCommit)
	for _, in := range batch {
		if in.insistent {
			e.unsaved = append(e.unsaved, in)
		} else {
			in.err = store.Failed(cause)
			in.finish(false)
		}
	}
}

func (in *input) finish(committed bool) {
	if in.settled != nil {
		in.settled(committed)
	}
	if in.done != nil {
		close(in.done)
	}
}
