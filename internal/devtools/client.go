package devtools

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/simlock/simlock/internal/await"
)

const (
	// A longer command would make Chrome close its pipe, and so end.
	maxCommand = 99 << 20
	// maxUnsent is how far a client may fall behind before it is dropped, as on Chrome's own port.
	maxUnsent = 256 << 20
	farewell  = time.Second
)

// The protocol's error codes.
const notJSON, notACommand, noSuchSession = -32700, -32600, -32001

// client is one WebSocket. The pipe's lock guards its fields.
type client struct {
	pipe *pipe
	// session stands for the connection itself, which on Chrome's own port has no id.
	session string

	unsent      [][]byte
	unsentBytes int
	ended       bool
	news, gone  chan struct{}
	drop        context.CancelFunc
}

// attach serves a WebSocket on the session that a method opens. Closing it undoes what the client set up, as on Chrome's own port.
func (p *pipe) attach(w http.ResponseWriter, r *http.Request, method, target string) {
	ctx, drop := context.WithCancel(r.Context())
	defer drop()
	c := &client{pipe: p, news: make(chan struct{}, 1), gone: make(chan struct{}), drop: drop}
	defer close(c.gone)
	// Not to be cancelled, which would leave the session open.
	_, err := p.callThen(context.Background(), method, params{"targetId": target, "flatten": true}, func(result gjson.Result) {
		c.session = result.Get("sessionId").Str
		p.sessions[c.session] = session{c, target}
	})
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	defer func() {
		p.forget(c)
		_, _ = p.call(context.Background(), "Target.detachFromTarget", params{"sessionId": c.session}) // Its target may have gone.
	}()
	conn, err := websocket.Accept(withAnyKey(w, r), r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxCommand)
	go func() {
		defer drop()
		for {
			if _, command, err := conn.Read(ctx); err != nil || c.forward(command) != nil {
				return
			}
		}
	}()
	c.write(ctx, conn)
}

func (c *client) forward(command []byte) error {
	// The pipe's messages end at a zero byte, which valid JSON cannot hold.
	if !json.Valid(command) {
		return c.refuse(params{}, notJSON, "Message must be valid JSON")
	}
	id := gjson.GetBytes(command, "id")
	if id.Type != gjson.Number {
		return c.refuse(params{}, notACommand, "Message must have integer 'id' property")
	}
	on := gjson.GetBytes(command, "sessionId").Str
	if on == "" {
		on = c.session
		command, _ = sjson.SetBytes(command, "sessionId", on) // Only what has an id comes this far, and that is an object.
	}
	if !c.note(command, on) {
		return c.refuse(params{"id": json.RawMessage(id.Raw)}, noSuchSession, "Session with given id not found.")
	}
	return c.pipe.send(command, awaited{c, func(answer []byte) {
		answer, _ = sjson.SetRawBytes(answer, "id", []byte(id.Raw))
		c.deliver(answer, on)
	}})
}

// note reports whether a session is the client's, and sees which tab a command brings to the front.
func (c *client) note(command []byte, on string) bool {
	p := c.pipe
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sessions[on].client != c {
		return false
	}
	switch gjson.GetBytes(command, "method").Str {
	case "Page.bringToFront":
		p.use(p.sessions[on].target)
	case "Target.activateTarget":
		p.use(gjson.GetBytes(command, "params.targetId").Str)
	}
	return true
}

func (c *client) refuse(answer params, code int, why string) error {
	answer["error"] = params{"code": code, "message": why}
	message, err := json.Marshal(answer)
	c.pipe.mu.Lock()
	defer c.pipe.mu.Unlock()
	c.deliver(message, "")
	return err
}

// deliver queues a message of a session. The caller has the lock.
func (c *client) deliver(message []byte, on string) {
	if on == c.session {
		message, _ = sjson.DeleteBytes(message, "sessionId")
	}
	if c.unsentBytes += len(message); c.unsentBytes > maxUnsent {
		c.drop()
		return
	}
	c.unsent = append(c.unsent, message)
	await.Wake(c.news)
}

// end closes the connection after what is queued. The caller has the lock.
func (c *client) end() {
	c.ended = true
	await.Wake(c.news)
}

func (c *client) write(ctx context.Context, conn *websocket.Conn) {
	for ended := false; !ended; {
		select {
		case <-c.news:
		case <-ctx.Done():
			return
		}
		c.pipe.mu.Lock()
		messages := c.unsent
		c.unsent, c.unsentBytes, ended = nil, 0, c.ended
		c.pipe.mu.Unlock()
		for _, message := range messages {
			if conn.Write(ctx, websocket.MessageText, message) != nil {
				return
			}
		}
	}
}
