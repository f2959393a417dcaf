package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/await"
)

// pushesKept bounds what a long wait collects about the other leases of its principal.
const pushesKept = 4096

// HoldOptions says what to lease, and how to stay connected.
type HoldOptions struct {
	Request api.LeaseRequest
	// Dial makes the first connection.
	Dial Dial
	// Redial, if set, replaces a lost connection for as long as it takes, so that a request keeps
	// its place and a lease is kept through a daemon's restart. Without it a loss ends the holder.
	Redial Dial
	// Registry, if set, takes the place of Dial and Redial: the holder shares its route named Route, or else its foreground.
	// Then a lease that could not be confirmed holds the route until the remote says what became of it, or until Close.
	Registry *Registry
	Route    string
	// The callbacks may be nil. They must not call Release or Close.
	OnProgress func(api.Progress)
	OnNotice   func(Notice)

	wall func() time.Time
}

// Notice is news that does not end a holder.
type Notice struct {
	// Kind is api.PushDeviceUnhealthy, api.PushDeviceRecovered or one of the Notice constants.
	Kind string
	api.LeasePush
	Err error
}

// The notices that a holder makes itself.
const (
	NoticeRenewFailed  = "renew-failed"
	NoticeStartFailed  = "start-failed" // A crashed daemon could not be started again. The holder keeps trying.
	NoticeRetrying     = "retrying"     // A gateway cannot reach its fleet, so the request is being sent again.
	NoticeStranded     = "stranded"     // Hold is failing, and the daemon may still grant its request. Conn.Abandon ends that.
	NoticeDisconnected = "disconnected"
	NoticeReconnected  = "reconnected"
)

// Holder keeps the leases of one grant alive until they are released, closed or lost.
// The loss of one ends them all.
type Holder struct {
	options HoldOptions
	route   *route
	turn    *hold
	// alone says that the registry is this holder's own, and ends with it.
	alone bool
	told  bool
	stop  context.CancelFunc
	done  chan struct{}
	err   error
	// losing is set ahead of done, which waits until the connection is closed.
	losing atomic.Bool

	mu     sync.Mutex
	grant  api.Grant
	pushes []Notice
	pushed chan struct{}
}

// Hold waits for the request's devices and starts renewing their leases. ctx bounds only the wait.
func Hold(ctx context.Context, options HoldOptions) (*Holder, error) {
	h, err := newHolder(options, api.Grant{})
	if err != nil {
		return nil, err
	}
	grant, err := h.acquire(ctx)
	if err != nil {
		h.leave(false)
		return nil, err
	}
	h.mu.Lock()
	h.grant = grant
	h.mu.Unlock()
	h.start(ctx, h.options.Request.IdempotencyKey != "") // Under a key, the grant may have been made a while ago.
	return h, nil
}

// Adopt starts renewing the leases of a grant that somebody else was given.
// With no Dial it connects in the background.
func Adopt(ctx context.Context, options HoldOptions, grant api.Grant) (*Holder, error) {
	h, err := newHolder(options, grant)
	if err != nil {
		return nil, err
	}
	if options.Dial != nil {
		if _, err := h.route.connect(ctx, true); err != nil {
			h.leave(false)
			return nil, err
		}
	}
	h.start(ctx, true)
	return h, nil
}

// newHolder takes the turn's hold, before anything is sent.
func newHolder(options HoldOptions, grant api.Grant) (_ *Holder, err error) {
	if options.wall == nil {
		options.wall = time.Now
	}
	h := &Holder{options: options, grant: grant, alone: options.Registry == nil, done: make(chan struct{}), pushed: make(chan struct{}, 1)}
	g := options.Registry
	if h.alone {
		g = &Registry{Default: "the daemon", Find: func(string) (Dialers, error) { return Dialers{options.Dial, options.Redial}, nil }}
	}
	g.lock()
	defer g.unlock()
	turn := cmp.Or(grant.Lease.ID, options.Request.IdempotencyKey, rand.Text())
	if h.turn, err = g.hold(options.Route, turn); err != nil {
		return nil, err
	}
	h.route, h.turn.holders = h.turn.route, append(h.turn.holders, h)
	if h.reconnects() {
		h.options.Request.IdempotencyKey = turn
	}
	return h, nil
}

func (h *Holder) reconnects() bool { return h.route.dialers.Redial != nil }

// leave gives up the turn. If the remote has settled it, the route lingers.
func (h *Holder) leave(settled bool) {
	if h.alone {
		h.route.registry.Close()
	} else {
		h.turn.leave(h, settled)
	}
}

func (h *Holder) start(ctx context.Context, renewNow bool) {
	h.route.registry.lock()
	h.route.follow()
	h.route.registry.unlock()
	ctx, h.stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		h.err = h.keep(ctx, renewNow)
		loss, lost := h.err.(*LostError)
		h.losing.Store(lost)
		// Devices that were granted together go together.
		if s := h.route.look().socket; lost && s != nil && len(h.Grant().More) > 0 {
			ctx, cancel := context.WithTimeout(context.Background(), lastTry)
			defer cancel()
			_ = s.release(ctx, leaseIDs(h.Grant()))
		}
		unconfirmed := lost && loss.Reason == api.ReasonRenewFailed && !h.alone
		if h.err != nil && !unconfirmed {
			h.leave(lost && loss.Cause == nil)
		}
		if close(h.done); unconfirmed {
			h.awaitSettlement(ctx)
		}
	}()
}

// awaitSettlement keeps the turn of a lease that could not be confirmed, until the remote says what became of it.
func (h *Holder) awaitSettlement(ctx context.Context) {
	for {
		select {
		case <-h.pushed:
		case <-ctx.Done():
			return
		case <-h.route.ctx.Done():
			return
		}
		if _, loss := h.takePushes(); loss != nil {
			h.leave(loss.Cause == nil)
			return
		}
	}
}

// hear queues news of a lease. Some can come ahead of the grant, so whose it is is judged later.
func (h *Holder) hear(notice Notice) {
	h.mu.Lock()
	h.pushes = append(h.pushes[max(0, len(h.pushes)+1-pushesKept):], notice)
	h.mu.Unlock()
	await.Wake(h.pushed)
}

// takePushes returns the news of our own leases, up to the end of one.
func (h *Holder) takePushes() (news []Notice, _ *LostError) {
	h.mu.Lock()
	defer h.mu.Unlock()
	pushes, all := h.pushes, h.grant.All()
	h.pushes = nil
	for _, push := range pushes {
		at := slices.IndexFunc(all, func(g api.Granted) bool { return g.Lease.ID == push.LeaseID })
		if at < 0 {
			continue
		}
		if push.DeviceID = cmp.Or(push.DeviceID, all[at].Lease.DeviceID); push.Kind == api.PushLeaseLost {
			return news, &LostError{push.LeasePush, push.Err}
		}
		news = append(news, push)
	}
	return news, nil
}

func (h *Holder) notify(notice Notice) {
	if h.options.OnNotice != nil {
		h.options.OnNotice(notice)
	}
}

// Grant returns the grant, with the lease as of the newest renew. That of a daemon that is Far has no addresses.
func (h *Holder) Grant() api.Grant {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.grant
}

// Done is closed when the holder has stopped renewing.
func (h *Holder) Done() <-chan struct{} { return h.done }

// Err waits for Done, and says why: a *LostError, an api.DaemonConnectionLost for a lease
// that still stands, or nil after Release or Close.
func (h *Holder) Err() error {
	<-h.done
	return h.err
}

// Close stops renewing, and leaves the lease to its deadline.
func (h *Holder) Close() {
	h.stop()
	<-h.done
	h.leave(false)
}

// Release stops renewing and then ends the lease. One that has ended already is no error.
// It waits for a daemon that is away, for up to the lease's TTL.
func (h *Holder) Release(ctx context.Context) error { return h.release(ctx, h.reconnects()) }

// ReleaseIfConnected is Release for a process on its way out: it does not wait for a daemon to come back.
func (h *Holder) ReleaseIfConnected(ctx context.Context) error { return h.release(ctx, false) }

func (h *Holder) release(ctx context.Context, reconnect bool) (err error) {
	h.stop()
	<-h.done
	defer func() { h.leave(err == nil && h.err == nil) }()
	if _, lost := h.err.(*LostError); lost {
		return nil
	} else if h.err != nil {
		return h.err
	}
	ctx, cancel := context.WithTimeout(ctx, max(h.Grant().Lease.TTLMs.Duration(), handshakeTimeout)) // By then its deadline has done the job.
	defer cancel()
	for retry := 1; ; retry++ {
		s := h.route.look().socket
		err = api.Errorf(api.DaemonConnectionLost, "there is no connection to the daemon")
		if s == nil && reconnect {
			s, _ = h.route.connect(ctx, false)
		}
		if s != nil {
			err = s.release(ctx, leaseIDs(h.Grant()))
		} else if now := h.route.look(); reconnect && (now.state == Parked || now.state == Disposed) {
			return now.failure
		}
		if s != nil && connectionLost(err) && ctx.Err() == nil {
			h.route.drop(s)
		}
		if again := passing(err) || connectionLost(err) && reconnect; !again || pause(ctx, retry) != nil {
			return err
		}
	}
}
