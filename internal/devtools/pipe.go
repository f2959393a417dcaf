package devtools

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"sync"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

type params = map[string]any

// pipe is the one connection to the browser. Each client has a session of its own on it, which the client does not see.
type pipe struct {
	writing sync.Mutex
	to      io.Writer

	mu     sync.Mutex
	lastID int64
	// awaited goes by the relay's own ids, since those of clients collide.
	awaited map[int64]awaited
	// sessions has each client's own, and all that it has attached to since.
	sessions map[string]session
	// used orders the tabs by when each was last opened or brought to the front.
	used    map[string]int
	lastUse int
}

type awaited struct {
	client *client // nil for the relay's own calls
	answer func(message []byte)
}

type session struct {
	client *client
	target string
}

func newPipe(to io.Writer) *pipe {
	return &pipe{to: to, awaited: map[int64]awaited{}, sessions: map[string]session{}, used: map[string]int{}}
}

// send gives a command an id, and has read call the answer with the lock held.
func (p *pipe) send(command []byte, a awaited) error {
	p.mu.Lock()
	p.lastID = p.lastID%math.MaxInt32 + 1 // Chrome's ids have 32 bits.
	id := p.lastID
	p.awaited[id] = a
	p.mu.Unlock()
	command, err := sjson.SetBytes(command, "id", id)
	if err != nil {
		return err
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	_, err = p.to.Write(append(command, 0))
	return err
}

func (p *pipe) call(ctx context.Context, method string, with params) (result gjson.Result, err error) {
	return p.callThen(ctx, method, with, func(gjson.Result) {})
}

// callThen shows then a result before any later message is read, with the lock held.
func (p *pipe) callThen(ctx context.Context, method string, with params, then func(result gjson.Result)) (gjson.Result, error) {
	command, _ := json.Marshal(params{"method": method, "params": with}) // Strings and booleans always encode.
	answered := make(chan gjson.Result, 1)
	if err := p.send(command, awaited{answer: func(message []byte) {
		answer := gjson.ParseBytes(message)
		if result := answer.Get("result"); result.Exists() {
			then(result)
		}
		answered <- answer
	}}); err != nil {
		return gjson.Result{}, err
	}
	select {
	case <-ctx.Done():
		return gjson.Result{}, ctx.Err()
	case answer := <-answered:
		if failure := answer.Get("error.message"); failure.Exists() {
			return gjson.Result{}, errors.New(failure.Str)
		}
		return answer.Get("result"), nil
	}
}

// read hands out the browser's messages until it ends. It never waits for a client.
func (p *pipe) read(from io.Reader) error {
	for messages := bufio.NewReaderSize(from, 64<<10); ; {
		message, err := messages.ReadBytes(0)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		p.mu.Lock()
		p.route(message[:len(message)-1])
		p.mu.Unlock()
	}
}

func (p *pipe) route(message []byte) {
	if id := gjson.GetBytes(message, "id"); id.Exists() {
		if a, ok := p.awaited[id.Int()]; ok {
			delete(p.awaited, id.Int())
			a.answer(message)
		}
		return
	}
	field := func(path string) string { return gjson.GetBytes(message, path).Str }
	method, on := field("method"), field("sessionId")
	if on == "" {
		p.notice(method, field)
		return
	}
	c := p.sessions[on].client
	if c == nil {
		return
	}
	switch method {
	case "Target.attachedToTarget":
		p.sessions[field("params.sessionId")] = session{c, field("params.targetInfo.targetId")}
	case "Target.detachedFromTarget":
		delete(p.sessions, field("params.sessionId"))
	}
	c.deliver(message, on)
}

// notice takes an event of the relay's own session.
func (p *pipe) notice(method string, field func(path string) string) {
	switch method {
	case "Target.targetCreated":
		if field("params.targetInfo.type") == "page" {
			p.use(field("params.targetInfo.targetId"))
		}
	case "Target.targetDestroyed":
		delete(p.used, field("params.targetId"))
	case "Target.detachedFromTarget": // A client's tab has closed.
		if c := p.sessions[field("params.sessionId")].client; c != nil {
			c.deliver([]byte(`{"method":"Inspector.detached","params":{"reason":"target_closed"}}`), "")
			c.end()
		}
	}
}

func (p *pipe) use(target string) {
	p.lastUse++
	p.used[target] = p.lastUse
}

// forget drops all that is kept for a client.
func (p *pipe) forget(c *client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.sessions, func(_ string, s session) bool { return s.client == c })
	maps.DeleteFunc(p.awaited, func(_ int64, a awaited) bool { return a.client == c })
}

// hangUp returns once each client has been sent what the browser said last, such as the answer to Browser.close.
func (p *pipe) hangUp() {
	p.mu.Lock()
	sessions := maps.Clone(p.sessions)
	for _, s := range sessions {
		s.client.end()
	}
	p.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	for _, s := range sessions {
		select {
		case <-s.client.gone:
		case <-ctx.Done():
		}
	}
}
