package socket_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/daemon/daemontest"
)

// wire is a plain protocol-4 client that writes its frames by hand.
type wire struct {
	*testing.T
	net.Conn
	lines  *bufio.Reader
	pushes []string
}

func dial(t *testing.T, d *daemontest.Daemon) *wire {
	conn, err := net.Dial("unix", d.Home.Socket())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(2 * time.Minute))
	return &wire{T: t, Conn: conn, lines: bufio.NewReader(conn)}
}

func hello(d *daemontest.Daemon, principal string, version int) string {
	credential := ""
	if secret, _ := os.ReadFile(d.Home.AdminToken()); principal == "admin" {
		credential = fmt.Sprintf(`,"credential":%q`, strings.TrimSpace(string(secret)))
	}
	return fmt.Sprintf(`{"clientVersion":"1.0.0","protocolVersion":%d,"principal":%q,"capabilities":{"heartbeat":true}%s}`, version, principal, credential)
}

func greet(t *testing.T, d *daemontest.Daemon, principal string) *wire {
	w := dial(t, d)
	w.call("hello", hello(d, principal, 4)).has(`"protocolVersion":4`, `"daemonProtocolRange":{"min":4,"max":4}`)
	return w
}

type reply struct {
	*testing.T
	text string
}

func (r reply) has(parts ...string) reply {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(r.text, part) {
			r.Fatalf("%.600s lacks %s", r.text, part)
		}
	}
	return r
}

func (r reply) lacks(part string) {
	r.Helper()
	if strings.Contains(r.text, part) {
		r.Fatalf("%.600s has %s", r.text, part)
	}
}

func (r reply) lease() api.Lease {
	r.Helper()
	var frame struct{ Payload api.Grant }
	if err := json.Unmarshal([]byte(r.has(`"ok":true`).text), &frame); err != nil {
		r.Fatal(err)
	}
	return frame.Payload.Lease
}

func (w *wire) send(line string) {
	w.Helper()
	if _, err := w.Write([]byte(line + "\n")); err != nil {
		w.Fatal(err)
	}
}

func (w *wire) next() reply {
	w.Helper()
	line, err := w.lines.ReadString('\n')
	if err != nil {
		w.Fatal(err)
	}
	return reply{w.T, line}
}

// answer returns the next response, and keeps the pushes before it.
func (w *wire) answer() reply {
	w.Helper()
	for {
		r := w.next()
		if !strings.HasPrefix(r.text, `{"push"`) {
			return r
		}
		w.pushes = append(w.pushes, r.text)
	}
}

func (w *wire) call(name, payload string) reply {
	w.Helper()
	w.send(fmt.Sprintf(`{"id":1,"type":%q,"payload":%s}`, name, payload))
	return w.answer()
}

// heard returns the pushes so far. A round trip brings in any that were sent.
func (w *wire) heard() reply {
	w.call("lease.list", "{}")
	return reply{w.T, strings.Join(w.pushes, "")}
}

func (w *wire) isClosed() {
	w.Helper()
	if line, err := w.lines.ReadString('\n'); err == nil || os.IsTimeout(err) {
		w.Fatalf("the connection is open: %q, %v", line, err)
	}
}

const (
	anIPhone = `{"platform":"ios","model":"One"}`
	onlyOne  = `{"capacity": {"strategy": "fixed", "config": {"maxRunning": 1}}}`
)
