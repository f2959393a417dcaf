// Package client talks to a Simlock daemon.
//
// A [Conn] is one connection: it never reconnects, and losing it ends no lease. [Local] dials
// the daemon of this machine, and starts it if need be; [Remote] dials another's.
// A [Holder] keeps one lease alive, and a [Registry] keeps connections to several daemons through outages.
// Failures are *[api.Error] values, so [api.CodeOf] tells them apart.
package client

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/tunnel"
	"github.com/simlock/simlock/internal/version"
)

const (
	handshakeTimeout = 15 * time.Second
	cancelTimeout    = 5 * time.Second
)

// Conn is one connection to a daemon. It is safe for concurrent use.
type Conn struct {
	// Welcome is the daemon's answer to the handshake.
	Welcome api.Welcome
	// Mismatch is set if the daemon speaks another protocol. Then only api.OpStop works.
	Mismatch *api.Error

	remote  *Remote
	stream  io.ReadWriteCloser
	done    chan struct{}
	writing sync.Mutex
	// answered says that something has arrived since the handshake, if only a pong.
	answered atomic.Bool

	mu     sync.Mutex
	lastID int64
	calls  map[string]*call
	onPush func(kind string, payload json.RawMessage)
}

type call struct {
	answer   chan api.Frame
	progress func(api.Progress)
}

// Connect shakes hands over a stream, which it then owns. With no credential the role is api.Agent.
func Connect(ctx context.Context, stream io.ReadWriteCloser, principal, credential string) (*Conn, error) {
	return newConn(stream).greet(ctx, principal, credential)
}

func newConn(stream io.ReadWriteCloser) *Conn {
	return &Conn{stream: stream, done: make(chan struct{}), calls: map[string]*call{}}
}

func (c *Conn) greet(ctx context.Context, principal, credential string) (*Conn, error) {
	go c.read()
	ctx, cancel := withinHandshake(ctx)
	defer cancel()
	var err error
	c.Welcome, err = Call(ctx, c, api.OpHello, newHello(principal, credential))
	if api.CodeOf(err) == api.ProtocolVersionUnsupported {
		c.Mismatch = api.AsError(err)
	} else if err != nil {
		c.Close()
		return nil, err
	}
	c.answered.Store(false)
	return c, nil
}

func newHello(principal, credential string) api.Hello {
	hello := api.Hello{
		ClientVersion: version.Version, Principal: principal, Credential: credential,
		ProtocolVersion: api.ProtocolVersion, ProtocolRange: &api.Range{Min: api.ProtocolVersion, Max: api.ProtocolVersion},
	}
	hello.Capabilities.Extensions = true
	return hello
}

func withinHandshake(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, handshakeTimeout,
		api.Errorf(api.DaemonConnectionLost, "the daemon did not answer within %v; `simlock daemon logs` may say why", handshakeTimeout))
}

// Remote is what the connection was dialled through, and nil for a daemon on this machine.
func (c *Conn) Remote() *Remote { return c.remote }

// Close ends the connection, and nothing else. No callback runs after it returns.
func (c *Conn) Close() {
	c.hangUp()
	<-c.done
}

func (c *Conn) hangUp() { _ = c.stream.Close() }

// Done is closed when the connection has ended, after every frame that arrived was handled.
func (c *Conn) Done() <-chan struct{} { return c.done }

// OnPush sets what hears every push but progress. Nothing more is read while it runs,
// so it must not call or close the connection.
func (c *Conn) OnPush(hear func(kind string, payload json.RawMessage)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onPush = hear
}

// Call runs one operation. If ctx ends first, or the connection is lost, its outcome is unknown.
func Call[In, Out any](ctx context.Context, c *Conn, op api.Op[In, Out], in In) (Out, error) {
	return CallWithProgress(ctx, c, op, in, nil)
}

// CallWithProgress is Call for an operation that says how it is getting on. Nothing more is read while progress runs.
func CallWithProgress[In, Out any](ctx context.Context, c *Conn, op api.Op[In, Out], in In, progress func(api.Progress)) (out Out, err error) {
	if c.Mismatch != nil && op.Name != api.OpStop.Name {
		return out, c.Mismatch
	}
	if c.Far() && op.Name == api.OpPassthrough.Name {
		return out, tunnel.NoPassthrough()
	}
	if ctx.Err() != nil {
		return out, context.Cause(ctx)
	}
	pending := &call{answer: make(chan api.Frame, 1), progress: progress}
	c.mu.Lock()
	c.lastID++
	id := strconv.FormatInt(c.lastID, 10)
	c.calls[id] = pending
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.calls, id)
	}()
	if err := c.send(id, op.Name, in); err != nil {
		return out, err
	}

	var answer api.Frame
	select {
	case answer = <-pending.answer:
	case <-ctx.Done():
		return out, context.Cause(ctx)
	case <-c.done:
		if len(pending.answer) == 0 {
			return out, api.Errorf(api.DaemonConnectionLost, "the connection to the daemon was lost, so the outcome of %s is unknown; leases stand, and `simlock status` shows them", op.Name)
		}
		answer = <-pending.answer
	}
	if answer.Error != nil {
		if answer.Error.Code == api.FleetUnavailable && c.remote != nil && c.Welcome.Gateway {
			c.hangUp() // The next dial may find a gateway that has a majority.
		}
		return out, answer.Error
	}
	if err := json.Unmarshal(answer.Payload, &out); err != nil {
		return out, api.Errorf(api.BadFrame, "the daemon's answer to %s is unreadable (%v); upgrade Simlock and run `simlock daemon stop`", op.Name, err)
	}
	if c.Far() {
		tunnel.DropAddresses(&out)
	}
	return out, nil
}

func (c *Conn) send(id, name string, in any) error {
	payload, err := json.Marshal(in)
	if err != nil {
		return api.Errorf(api.BadRequest, "%s: %v", name, err)
	}
	line, _ := json.Marshal(api.Frame{ID: json.RawMessage(id), Type: name, Payload: payload}) // Its parts are valid JSON.
	if len(line) > api.MaxFrameBytes {
		return api.Errorf(api.BadRequest, "%s is over the limit of 1 MiB for a frame; send less", name)
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	_, _ = c.stream.Write(append(line, '\n')) // A broken stream ends the reader too, which fails the call.
	return nil
}

func (c *Conn) read() {
	defer close(c.done)
	defer c.hangUp()
	lines := bufio.NewReader(c.stream)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var frame api.Frame
		if json.Unmarshal(line, &frame) == nil {
			c.receive(frame)
		}
	}
}

func (c *Conn) receive(frame api.Frame) {
	c.answered.Store(true)
	var push api.ProgressPush
	if frame.Push == api.PushProgress && json.Unmarshal(frame.Payload, &push) == nil {
		frame.ID = push.RequestID
	}
	c.mu.Lock()
	pending, onPush := c.calls[string(frame.ID)], c.onPush
	if frame.Push == "" {
		delete(c.calls, string(frame.ID))
	}
	c.mu.Unlock()
	switch {
	case frame.Push == "" && pending != nil:
		pending.answer <- frame
	case frame.Push == api.PushProgress && pending != nil && pending.progress != nil:
		pending.progress(push.Progress)
	case frame.Push != "" && frame.Push != api.PushProgress && onPush != nil:
		if frame.Push == api.PushDeviceRecovered && c.Far() {
			frame.Payload = withoutAddress(frame.Payload)
		}
		onPush(frame.Push, frame.Payload)
	}
}
