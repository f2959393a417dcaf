package browser

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/devtools"
	"github.com/simlock/simlock/internal/driver/drivertest"
	"github.com/simlock/simlock/internal/must"
)

// peer is a DevTools client.
type peer struct {
	*testing.T
	conn *websocket.Conn
}

func connect(t *testing.T, endpoint string) peer {
	conn, _, err := websocket.Dial(t.Context(), endpoint, nil)
	must.Succeed(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	return peer{t, conn}
}

func (p peer) send(format string, args ...any) peer {
	p.Helper()
	must.Succeed(p, p.conn.Write(p.Context(), websocket.MessageText, fmt.Appendf(nil, format, args...)))
	return p
}

// answer skips events.
func (p peer) answer() gjson.Result {
	p.Helper()
	for {
		_, text, err := p.conn.Read(p.Context())
		must.Succeed(p, err)
		if message := gjson.ParseBytes(text); !message.Get("method").Exists() {
			return message
		}
	}
}

func request(t *testing.T, method, url string, change func(*http.Request)) (status int, opened devtools.Target) {
	r, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	must.Succeed(t, err)
	if change != nil {
		change(r)
	}
	response, err := loopback.Do(r)
	must.Succeed(t, err)
	defer func() { _ = response.Body.Close() }()
	_ = json.NewDecoder(response.Body).Decode(&opened) // Only some answers are a target.
	return response.StatusCode, opened
}

func TestTheEndpointsActAsChromesOwn(t *testing.T) {
	t.Parallel()
	device := drivertest.Boot(t, drivertest.Open(t, Open, drivertest.NewHost(t, "{}")), anyBrowser)
	self, err := identify(t.Context(), device.Address)
	must.Succeed(t, err)
	front := func(t *testing.T) devtools.Target {
		open, err := pages(t.Context(), device.Address)
		must.Succeed(t, err)
		return open[0]
	}
	first := front(t)

	t.Run("clients share no ids and no sessions", func(t *testing.T) {
		a, b := connect(t, first.WebSocketDebuggerURL), connect(t, self.WebSocketDebuggerURL)
		session := b.send(`{"id": 1, "method": "Target.attachToTarget", "params": {"targetId": %q, "flatten": true}}`, first.ID).answer().Get("result.sessionId").Str
		a.send(`{"id": 7, "method": "Runtime.evaluate", "params": {"expression": "(window.later ??= Promise.withResolvers()).promise", "awaitPromise": true}}`)
		b.send(`{"id": 7, "sessionId": %q, "method": "Runtime.evaluate", "params": {"expression": "(window.later ??= Promise.withResolvers()).resolve('a'), 'b'"}}`, session)
		const summary = `[id,sessionId,result.result.value,error.code]`
		must.Equal(t, "a's answer", a.answer().Get(summary).Raw, `[7,"a"]`)
		must.Equal(t, "b's answer", b.answer().Get(summary).Raw, fmt.Sprintf(`[7,%q,"b"]`, session))
		must.Equal(t, "a on b's session", a.send(`{"id": 8, "sessionId": %q, "method": "Page.reload"}`, session).answer().Get(summary).Raw, `[8,-32001]`)
	})

	t.Run("what a client set up goes with it", func(t *testing.T) {
		a, b := connect(t, self.WebSocketDebuggerURL), connect(t, self.WebSocketDebuggerURL)
		contexts := func() int64 {
			return b.send(`{"id": 1, "method": "Target.getBrowserContexts"}`).answer().Get("result.browserContextIds.#").Int()
		}
		a.send(`{"id": 1, "method": "Target.createBrowserContext", "params": {"disposeOnDetach": true}}`).answer()
		must.Equal(t, "contexts", contexts(), 1)
		must.Succeed(t, a.conn.CloseNow())
		must.Succeed(t, await.Until(t.Context(), 10*time.Millisecond, func() (bool, error) { return contexts() == 0, nil }))
	})

	t.Run("bad and large messages harm nobody", func(t *testing.T) {
		a, stalled := connect(t, first.WebSocketDebuggerURL), connect(t, first.WebSocketDebuggerURL)
		for message, code := range map[string]int64{"{\"id\": 1}\x00{}": -32700, "{": -32700, `[1]`: -32600, `{"id": 1}`: -32600, `{"id": 1, "method": "No.such"}`: -32601} {
			must.Equal(t, message, a.send("%s", message).answer().Get("error.code").Int(), code)
		}
		stalled.send(`{"id": 1, "method": "Runtime.evaluate", "params": {"expression": "'x'.repeat(12e6)"}}`)
		long := strings.Repeat("é", 300_000)
		echoed := a.send(`{"id": 1, "method": "Runtime.evaluate", "params": {"expression": "'%s'"}}`, long).answer()
		must.Equal(t, "the long text came back", echoed.Get("result.result.value").Str == long, true)
	})

	t.Run("tabs are listed as they were last used", func(t *testing.T) {
		_, second := request(t, http.MethodPut, device.Address+"/json/new?data:text/plain,a%20b", nil)
		must.Equal(t, "after opening", front(t).ID, second.ID)
		request(t, http.MethodGet, device.Address+"/json/activate/"+first.ID, nil)
		must.Equal(t, "after activating", front(t).ID, first.ID)
		tab := connect(t, second.WebSocketDebuggerURL)
		tab.send(`{"id": 1, "method": "Page.bringToFront"}`).answer()
		must.Equal(t, "after bringToFront", front(t).ID, second.ID)

		request(t, http.MethodGet, device.Address+"/json/close/"+second.ID, nil)
		var last []byte
		for _, text, err := tab.conn.Read(t.Context()); err == nil; _, text, err = tab.conn.Read(t.Context()) {
			last = text
		}
		must.Equal(t, "why its client was hung up on", gjson.GetBytes(last, "params.reason").Str, "target_closed")
	})

	t.Run("go-rod's handshake is taken", func(t *testing.T) {
		r, _ := http.NewRequest(http.MethodGet, "http"+strings.TrimPrefix(self.WebSocketDebuggerURL, "ws"), nil)
		r.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Key": {"nil"}, "Sec-Websocket-Version": {"13"}}
		response, err := loopback.Do(r)
		must.Succeed(t, err)
		must.Succeed(t, response.Body.Close())
		must.Equal(t, "status", response.StatusCode, http.StatusSwitchingProtocols)
	})

	t.Run("a web page gets nothing", func(t *testing.T) {
		status, _ := request(t, http.MethodGet, device.Address+"/json/list", func(r *http.Request) { r.Host = "rebound.example" })
		must.Equal(t, "by a name of its own", status, http.StatusForbidden)
		status, _ = request(t, http.MethodGet, device.Address+"/json/new", nil)
		must.Equal(t, "opening a tab by a link", status, http.StatusMethodNotAllowed)
		_, response, _ := websocket.Dial(t.Context(), self.WebSocketDebuggerURL, &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {device.Address}}})
		must.Equal(t, "a WebSocket", response.StatusCode, http.StatusForbidden)
	})
}
