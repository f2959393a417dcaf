// Package await has the few ways in which one goroutine waits for time or for another.
package await

import (
	"context"
	"sync"
	"time"
)

// Pause waits, and reports whether ctx is still live.
func Pause(ctx context.Context, wait time.Duration) bool {
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}

// Until calls done every interval until it reports true or an error, or ctx ends.
func Until(ctx context.Context, interval time.Duration, done func() (bool, error)) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Eventually calls done until it reports true or ctx ends, and reports which. It looks less often
// as time passes, for a look that costs a process or takes CPU from what is awaited.
func Eventually(ctx context.Context, done func() bool) bool {
	for began := time.Now(); !done(); {
		if !Pause(ctx, min(10*time.Millisecond+time.Since(began)/10, 500*time.Millisecond)) {
			return false
		}
	}
	return true
}

// Offer sends an item if there is room for it, and reports whether there was. It never blocks.
func Offer[T any](backlog chan<- T, item T) bool {
	select {
	case backlog <- item:
		return true
	default:
		return false
	}
}

// Wake tells the one reader of a channel with room for one that there is news. It never blocks.
func Wake(sleeper chan<- struct{}) { Offer(sleeper, struct{}{}) }

// Closed reports whether done is.
func Closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Signal wakes everybody who waits for a thing to change. Its zero value works.
type Signal struct {
	mu      sync.Mutex
	changed chan struct{}
}

// Next returns a channel that the next Fire closes. Take it before looking at the thing, or under its lock.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

// Fire says that the thing has changed.
func (s *Signal) Fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}
