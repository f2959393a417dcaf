package socket

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/lines"
	"github.com/simlock/simlock/internal/service"
)

const (
	// maxCalls leaves room on one connection for a full queue and the calls that cancel it.
	maxCalls = 12_000
	// A peer that lets this many pushes pile up has stopped reading.
	maxPosted  = 20_000
	lastWrites = time.Second
)

var null = json.RawMessage("null")

// conn is one connection. Its calls run concurrently, and a peer that stops reading holds up only itself.
type conn struct {
	stream  net.Conn
	open    opener
	log     *slog.Logger
	session *service.Session
	calls   sync.WaitGroup
	slots   chan struct{}
	hungUp  atomic.Bool
	// online ends when we hang up.
	online context.Context
	hangUp context.CancelFunc
	// textOnly says that the stream cannot carry a channel.
	textOnly bool
	// attachment is set once the connection is to become a lease's channel.
	attachment *attachment

	writing sync.Mutex
	raw     bool // No frame may be written any more.
	mu      sync.Mutex
	posted  []any
}

// opener answers a hello.
type opener func(service.Peer, json.RawMessage) (*service.Session, api.Welcome, error)

func newConn(stream net.Conn, open opener, log *slog.Logger) *conn {
	c := &conn{stream: stream, open: open, log: log, slots: make(chan struct{}, maxCalls)}
	c.online, c.hangUp = context.WithCancel(context.Background())
	return c
}

func (c *conn) serve(serving context.Context) {
	ctx, cancel := context.WithCancelCause(serving)
	buffered := bufio.NewReader(c.stream)
	frames := lines.NewReader(buffered, api.MaxFrameBytes)
	for !c.hungUp.Load() && c.attachment == nil {
		line, err := frames.Next()
		if errors.Is(err, lines.ErrTooLong) {
			c.reply(null, nil, errTooLong)
		} else if err != nil && !errors.Is(err, io.EOF) {
			break
		} else if len(bytes.TrimSpace(line)) > 0 {
			c.receive(ctx, line)
		}
		if errors.Is(err, io.EOF) {
			break
		}
	}
	// The hang-up that the end of serving brings can outrun its cause, which tells a caller whether to ask again.
	cancel(cmp.Or[error](context.Cause(serving), api.Errorf(api.Cancelled, "the connection closed")))
	_ = c.stream.SetWriteDeadline(time.Now().Add(lastWrites))
	c.calls.Wait()
	if c.attachment != nil {
		c.carry(buffered)
	}
	if c.session != nil {
		c.session.Close()
	}
	_ = c.stream.Close()
}

func (c *conn) receive(ctx context.Context, line []byte) {
	frame, err := parseFrame(line)
	switch {
	case err != nil:
		c.reply(null, nil, err)
	case c.session == nil:
		c.greet(frame)
	case frame.Type == api.OpAttach.Name:
		c.attach(frame)
	default:
		c.slots <- struct{}{}
		c.calls.Go(func() {
			defer func() { <-c.slots }()
			call := service.Call{Session: c.session, Progress: func(progress api.Progress) {
				_ = c.Send(api.PushProgress, api.ProgressPush{RequestID: frame.ID, Progress: progress})
			}}
			out, err := call.Do(ctx, frame.Type, frame.Payload)
			if api.CodeOf(err) == api.Internal {
				c.log.Error("A call failed", "type", frame.Type, "error", err.Error())
			}
			if !c.session.Extensions {
				out = plain(out)
			}
			c.reply(frame.ID, out, err)
		})
	}
}

func (c *conn) greet(frame request) {
	var welcome api.Welcome
	var err error = api.Errorf(api.HandshakeRequired, `the first frame must be {"id":1,"type":"hello","payload":{"clientVersion":"1","protocolVersion":4}}`)
	if frame.Type == api.OpHello.Name {
		c.session, welcome, err = c.open(c, frame.Payload)
	}
	c.reply(frame.ID, welcome, err)
	if c.session == nil {
		c.HangUp()
	}
}

// outgoing is an api.Frame whose payload has yet to be encoded.
type outgoing struct {
	ID      json.RawMessage `json:"id,omitempty"`
	OK      *bool           `json:"ok,omitempty"`
	Push    string          `json:"push,omitempty"`
	Payload any             `json:"payload,omitempty"`
	Error   *api.Error      `json:"error,omitempty"`
}

func (c *conn) reply(id json.RawMessage, payload any, err error) {
	frame := outgoing{ID: id, OK: new(err == nil), Payload: payload}
	if err != nil {
		frame.Payload, frame.Error = nil, api.AsError(err)
	}
	_ = c.write(frame)
}

// write sends what was posted and then frames, so that a push never trails the answer that followed it.
func (c *conn) write(frames ...any) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	frames, c.posted = append(c.posted, frames...), nil
	c.mu.Unlock()
	if c.raw {
		return net.ErrClosed
	}
	encoder := json.NewEncoder(c.stream)
	encoder.SetEscapeHTML(false)
	for _, frame := range frames {
		if err := encoder.Encode(frame); err != nil {
			c.HangUp()
			return err
		}
	}
	return nil
}

func (c *conn) Send(kind string, payload any) error {
	return c.write(outgoing{Push: kind, Payload: payload})
}

func (c *conn) Post(kind string, payload any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.posted = append(c.posted, outgoing{Push: kind, Payload: payload}); len(c.posted) {
	case 1:
		go func() { _ = c.write() }()
	case maxPosted:
		c.HangUp()
	}
}

func (c *conn) HangUp() {
	if !c.hungUp.Swap(true) {
		c.hangUp()
		_ = c.stream.SetReadDeadline(time.Now())
		_ = c.stream.SetWriteDeadline(time.Now().Add(lastWrites))
	}
}
