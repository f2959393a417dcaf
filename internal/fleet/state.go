package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/fleet/cluster"
	"github.com/simlock/simlock/internal/pool"
)

const (
	stateStream = "state"
	// storePatience outlasts an election, which takes JetStream up to 9 s.
	storePatience = 20 * time.Second
)

// record is a message of the state stream, which keeps the last of each subject. Its JSON is a stored format.
type record struct {
	// At most one of these three is set.
	Token   *token   `json:"token,omitempty"`
	Worker  *member  `json:"worker,omitempty"`
	Request *request `json:"request,omitempty"`
	// Events are what the change adds to the log. They are stored with it, for the next leader to post if this one dies.
	Events []logged `json:"events,omitempty"`
}

// stored is a value, and the number of the message that it came from.
type stored[T any] struct {
	value T
	rev   uint64
}

// write is a record that may be stored if the last message of a subject, or of a filter, is still rev.
type write struct {
	record
	rev    uint64
	filter string
}

func (r record) subject() string {
	switch {
	case r.Token != nil:
		return stateStream + ".token." + r.Token.ID
	case r.Worker != nil:
		return stateStream + ".worker." + r.Worker.ID
	}
	return requesterSubject(r.Request.Requester) + r.Request.ID
}

func (w *write) emit(owner, name string, payload api.Fields) *write {
	w.Events = append(w.Events, newEvent(owner, "gateway", name, payload))
	return w
}

// put tries a write once, and returns when this gateway's view has it.
func (g *Gateway) put(ctx context.Context, w *write) (uint64, error) {
	options := []jetstream.PublishOpt{jetstream.WithExpectLastSequencePerSubject(w.rev)}
	if w.filter != "" {
		options[0] = jetstream.WithExpectLastSequenceForSubject(w.rev, w.filter)
	}
	if w.Request != nil && w.Request.SpentAt > 0 {
		options = append(options, jetstream.WithMsgTTL(pool.KeyLifetime.Duration()))
	} else if w.Token != nil && w.Token.Revoked {
		options = append(options, jetstream.WithMsgTTL(revokedLifetime))
	}
	seq, err := g.state.Put(ctx, w.subject(), w.record, options...)
	if err != nil {
		return 0, err
	}
	return seq, g.state.Await(ctx, seq)
}

// errGone says that a record is no longer in the store.
var errGone = errors.New("the record has expired")

// putOnce tries a write in the background, and then calls done. Both it and its caller hold g.mu.
func (g *Gateway) putOnce(w *write, done func(error)) {
	g.spawn(func() {
		ctx, cancel := g.patiently(g.ctx)
		defer cancel()
		_, err := g.put(ctx, w)
		if err != nil {
			_ = g.recoverFrom(ctx, err)
		}
		if errors.Is(err, cluster.ErrConflict) {
			if last, unknown := g.state.Last(ctx, w.subject()); unknown == nil && last.Seq == 0 && w.Request != nil && w.Request.CreatedAt+pool.KeyLifetime < now() {
				err = errGone
			}
		}
		g.locked(func() { done(err) })
	})
}

// leads is false as soon as this gateway is alone, which NATS takes longer to accept.
func (g *Gateway) leads() bool { return !g.alone() && g.state.Leads() }

// patiently bounds a call that needs the fleet's store, and waits until this gateway has read that.
func (g *Gateway) patiently(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeoutCause(ctx, storePatience, g.unavailable())
	ctx, fail := context.WithCancelCause(ctx)
	closing := context.AfterFunc(g.ctx, func() { fail(pool.Stopping()) })
	alone := context.AfterFunc(g.node.Company(), func() { fail(g.unavailable()) })
	select {
	case <-g.synced:
	case <-ctx.Done():
	}
	return ctx, func() { closing(); alone(); fail(nil); cancel() }
}

func (g *Gateway) unavailable() error {
	if !g.node.Clustered() {
		return api.Errorf(api.FleetUnavailable, "this gateway's store does not answer, so the outcome is unknown; leases and requests stand, so check that the volume of its home has room, and try again")
	}
	return api.Errorf(api.FleetUnavailable, "this gateway cannot reach a majority of its cluster, so the outcome is unknown; leases and requests stand, so try another gateway, or again later")
}

func (g *Gateway) ready() bool { return await.Closed(g.synced) }

// recoverFrom prepares another try after a put that failed, or says why there will be none.
func (g *Gateway) recoverFrom(ctx context.Context, failure error) error {
	pause := cluster.RetryPause
	if errors.Is(failure, cluster.ErrConflict) {
		pause = time.Millisecond
		_ = g.state.CatchUp(ctx) // The next try finds out whether that worked.
	}
	if await.Pause(ctx, pause) {
		return nil
	}
	return context.Cause(ctx)
}

// change stores what decide makes of the view, and asks it again until that holds. It runs under g.mu,
// and returns nil if there is nothing to do. That is also how it learns of an earlier try that went unanswered.
func (g *Gateway) change(ctx context.Context, decide func() (*write, error)) (seq uint64, err error) {
	ctx, cancel := g.patiently(ctx)
	defer cancel()
	for g.ready() {
		var w *write
		if g.locked(func() { w, err = decide() }); w != nil {
			seq, err = g.put(ctx, w)
		} else if !errors.Is(err, errAgain) {
			return 0, err
		}
		if err == nil {
			return seq, nil
		}
		if err := g.recoverFrom(ctx, err); err != nil {
			return 0, err
		}
	}
	return 0, context.Cause(ctx)
}

// sync returns once the view has all that any gateway had acknowledged. A write's condition catches a stale view,
// so this is for answers that write nothing, such as a refusal. It writes, since only a majority's word proves it.
func (g *Gateway) sync(ctx context.Context) error {
	for {
		seq, err := g.state.Put(ctx, stateStream+".sync", record{})
		if err == nil {
			return g.state.Await(ctx, seq)
		}
		if err := g.recoverFrom(ctx, err); err != nil {
			return err
		}
	}
}

// changeEverywhere is change for an operator, whose last and next calls may go to other gateways.
func (g *Gateway) changeEverywhere(ctx context.Context, decide func() (*write, error)) error {
	ctx, cancel := g.patiently(ctx)
	defer cancel()
	if err := g.sync(ctx); err != nil {
		return err
	}
	seq, err := g.change(ctx, decide)
	if seq > 0 {
		g.node.Spread(ctx, seq)
	}
	return err
}

// stateReader keeps the gateway's view.
type stateReader struct{ *Gateway }

func (stateReader) Begin(string) (uint64, error) { return 0, nil }

func (g stateReader) Apply(messages []cluster.Message) error {
	defer await.Wake(g.replan)
	for _, m := range messages {
		var r record
		if err := json.Unmarshal(m.Data, &r); err != nil {
			g.Log.Error("Skipped a record of the fleet that cannot be read", "subject", m.Subject, "error", err.Error())
			continue
		}
		switch {
		case r.Token != nil:
			if err := g.applyToken(*r.Token, m.Seq); err != nil {
				return err
			}
		case r.Worker != nil:
			g.locked(func() { g.applyMember(*r.Worker, m.Seq) })
		case r.Request != nil:
			g.locked(func() { g.applyRequest(*r.Request, m.Seq) })
		}
		for _, event := range r.Events {
			g.outbox.add(letter{logged: event})
		}
	}
	return nil
}
