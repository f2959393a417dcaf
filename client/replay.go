package client

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/await"
)

const (
	replayTimeout = 10 * time.Second
	// liveBuffer is how many events can wait behind a replay.
	liveBuffer = 1024
)

// cursor is how far a route has got in its remote's event log.
type cursor struct {
	epoch string
	seq   int64
	// wanted is closed once somebody needs the events. A request that only waits does not: its key recovers all.
	wanted chan struct{}
	// delivering keeps the goroutine of a lost socket from overlapping with that of the next.
	delivering sync.Mutex
	// ahead counts the pushes whose events have yet to come, so that a replay does not repeat them.
	// It is below zero while an event is ahead of its push.
	ahead map[news]int
}

type news struct{ kind, leaseID string }

func (c *cursor) count(notice Notice, by int) {
	key := news{notice.Kind, notice.LeaseID}
	if c.ahead[key] += by; c.ahead[key] == 0 {
		delete(c.ahead, key)
	}
}

// follow needs the lock.
func (r *route) follow() {
	if !await.Closed(r.log.wanted) && r.dialers.Redial != nil {
		close(r.log.wanted)
	}
}

// socket is one connection of a route. What arrives on it counts only while it is the route's current one.
type socket struct {
	*Conn
	route *route
	// catchingUp says that events may have been missed before it opened. replayed is closed once they are delivered.
	catchingUp bool
	replayed   chan struct{}
	live       chan api.Event
	// newest is the highest number that has arrived live, and overflowed says that some did not fit.
	newest     atomic.Int64
	overflowed atomic.Bool
}

// newSocket needs the lock.
func newSocket(r *route, conn *Conn) *socket {
	s := &socket{Conn: conn, route: r, replayed: make(chan struct{}), catchingUp: r.log.epoch != "" && await.Closed(r.log.wanted)}
	maps.DeleteFunc(r.log.ahead, func(_ news, pushes int) bool { return pushes < 0 }) // Those went with the last socket.
	if r.log.epoch == "" {
		r.log.epoch, r.log.seq = conn.Welcome.Epoch, conn.Welcome.LastSeq
	}
	if !s.catchingUp {
		close(s.replayed)
	}
	if r.dialers.Redial != nil {
		s.live = make(chan api.Event, liveBuffer)
	}
	conn.OnPush(s.hear)
	return s
}

func (s *socket) awaitReplay(ctx context.Context) {
	select {
	case <-s.replayed:
	case <-s.Done():
	case <-ctx.Done():
	}
}

// current runs work under the lock if the socket is still its route's, and reports whether it is.
func (s *socket) current(work func(*route)) bool {
	s.route.registry.lock()
	defer s.route.registry.unlock()
	if s.route.socket != s {
		return false
	}
	work(s.route)
	return true
}

func (s *socket) hear(kind string, payload json.RawMessage) {
	var event api.Event
	notice := Notice{Kind: kind}
	switch {
	case kind == api.PushOwnEvent && json.Unmarshal(payload, &event) == nil:
		s.newest.Store(event.Seq)
		if !await.Offer(s.live, event) {
			s.overflowed.Store(true)
		}
		return
	case kind == api.PushLeaseLost || kind == api.PushDeviceUnhealthy || kind == api.PushDeviceRecovered:
		_ = json.Unmarshal(payload, &notice.LeasePush) // Unreadable, it is about nobody's lease.
	}
	heard := s.current(func(r *route) {
		if r.tell(notice); s.live != nil && (kind == api.PushDeviceUnhealthy || kind == api.PushDeviceRecovered) {
			r.log.count(notice, 1)
		}
	})
	if g := s.route.registry; heard && g.OnPush != nil {
		g.OnPush(s.route.name, kind, payload)
	}
}

// tell needs the lock.
func (r *route) tell(notice Notice) {
	if notice.LeaseID != "" {
		for _, holder := range r.holders() {
			holder.hear(notice)
		}
	}
}

// serve delivers the missed events and then the live ones. It returns when the socket counts as lost.
// No call waits for it but reads, so a log that lags or fails holds up no renew.
func (s *socket) serve() {
	select {
	case <-s.route.log.wanted:
	case <-s.Done():
		return
	}
	if latest, whole := s.replay(); !whole && !s.bridge(latest) {
		return
	}
	for waiting := s.catchingUp; ; {
		if s.overflowed.Load() && !s.bridge(0) {
			return
		}
		if waiting && len(s.live) == 0 {
			waiting = false
			s.current(func(r *route) { r.enter(Open) })
			close(s.replayed)
		}
		select {
		case event := <-s.live:
			s.deliver(event, false)
		case <-s.Done():
			return
		}
	}
}

// replay asks for everything past the cursor, which also starts the live events.
func (s *socket) replay() (latest int64, whole bool) {
	in := api.SinceInput{Follow: true}
	s.current(func(r *route) { in.Epoch, in.AfterSeq = r.log.epoch, r.log.seq })
	ctx, cancel := context.WithTimeout(s.route.ctx, replayTimeout)
	defer cancel()
	missed, err := Call(ctx, s.Conn, api.OpEventsSince, in)
	if err != nil || missed.Truncated || missed.More || missed.Epoch != in.Epoch || s.overflowed.Load() {
		return missed.Latest, false
	}
	for _, event := range missed.Events {
		s.deliver(event, s.catchingUp)
	}
	return 0, s.current(func(r *route) { r.log.seq = max(r.log.seq, missed.Latest) })
}

// bridge crosses a gap in the events by asking after each lease that is held, and reports whether it could.
func (s *socket) bridge(latest int64) bool {
	s.overflowed.Store(false)
	latest = max(latest, s.Welcome.LastSeq, s.newest.Load()) // Taken first, so the answers cover all up to it.
	var holders []*Holder
	if await.Closed(s.Done()) || !s.current(func(r *route) { holders = r.holders() }) {
		return false
	}
	ctx, cancel := context.WithTimeout(s.route.ctx, replayTimeout)
	defer cancel()
	for _, holder := range holders {
		for _, id := range leaseIDs(holder.Grant()) {
			// Any other refusal, such as a gateway's that cannot reach the worker, settles nothing.
			if _, err := Call(ctx, s.Conn, api.OpLeaseGet, api.LeaseChoice{LeaseID: id}); ctx.Err() != nil || connectionLost(err) {
				return false
			} else if api.CodeOf(err) == api.UnknownLease {
				holder.hear(Notice{Kind: api.PushLeaseLost, LeasePush: api.LeasePush{LeaseID: id, Reason: api.ReasonRenewRejected}, Err: err})
			}
		}
	}
	resumed := s.current(func(r *route) {
		if r.log.epoch == s.Welcome.Epoch {
			latest = max(latest, r.log.seq) // This gateway may be behind the last.
		}
		r.log.epoch, r.log.seq = s.Welcome.Epoch, latest
		clear(r.log.ahead)
	})
	if g := s.route.registry; resumed && g.OnGap != nil {
		g.OnGap(s.route.name)
	}
	return resumed
}

// deliver passes on an event, unless its number has been seen. missed says that it is from an outage.
func (s *socket) deliver(event api.Event, missed bool) {
	s.route.log.delivering.Lock()
	defer s.route.log.delivering.Unlock()
	fresh := false
	s.current(func(r *route) {
		if fresh = event.Seq > r.log.seq; !fresh {
			return
		}
		r.log.seq = event.Seq
		switch notice := noticeOf(event); {
		case notice.Kind == "":
		case notice.Kind == api.PushLeaseLost || missed && r.log.ahead[news{notice.Kind, notice.LeaseID}] <= 0:
			r.tell(notice)
		default:
			r.log.count(notice, -1)
		}
	})
	if g := s.route.registry; fresh && g.OnEvent != nil {
		g.OnEvent(s.route.name, event)
	}
}

// noticeOf is the push that went with an event, if any. A grant is never taken from the log,
// where a gateway may show one that it gave up again.
func noticeOf(event api.Event) (notice Notice) {
	payload, _ := json.Marshal(event.Payload) // It came from JSON.
	_ = json.Unmarshal(payload, &notice.LeasePush)
	switch event.Event {
	case "lease.released":
		notice.Kind = api.PushLeaseLost
	case "lease.expired":
		notice.Kind, notice.Reason = api.PushLeaseLost, api.ReasonExpired
	case "device.crash-detected":
		notice.Kind, notice.Reason = api.PushDeviceUnhealthy, "crashed"
	case "device.recovered":
		notice.Kind = api.PushDeviceRecovered
	}
	return notice
}
