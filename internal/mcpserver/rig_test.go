package mcpserver

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
)

const patience = 90 * time.Second

const daemonConfig = `{"warmPool": {"enabled": false}, "capacity": {"strategy": "fixed", "config": {"maxRunning": 3}},
	"memoryPressure": {"enabled": false}, "diskPressure": {"freeBytesThreshold": 0}}`

func startDaemon(t *testing.T) *daemontest.Daemon {
	t.Parallel()
	return daemontest.Start(t, daemonConfig)
}

// rig is a server, its client, and a tap on its connections to a real daemon.
type rig struct {
	*testing.T
	daemon *daemontest.Daemon
	peer   *mcp.ClientSession
	// signal and hangUp end the server, which then closes exited.
	signal   func()
	hangUp   func() error
	exited   chan struct{}
	messages chan message
	progress chan *mcp.ProgressNotificationParams

	// mayLaunch counts the dials that could have started a daemon, and open the live connections.
	mayLaunch, dials, open, renews, releases, cancels atomic.Int32
	// onRelease can delay a release, or refuse it in the daemon's place.
	onRelease atomic.Pointer[func() *api.Error]
	// onGrant delays a grant on its way to the server.
	onGrant atomic.Pointer[func()]
	// rewrite changes what the daemon says.
	rewrite atomic.Pointer[strings.Replacer]
	// remote, if set, is what every name but local leads to.
	remote atomic.Pointer[rig]
}

type message struct {
	Level, Logger string
	Data          news
}

func newRig(t *testing.T, daemon *daemontest.Daemon) *rig { return newRigAt(t, daemon, "2025-06-18") }

func newRigAt(t *testing.T, daemon *daemontest.Daemon, revision string) *rig {
	r := &rig{T: t, daemon: daemon, exited: make(chan struct{}), messages: make(chan message, 100), progress: make(chan *mcp.ProgressNotificationParams, 100)}
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	ctx, signal := context.WithCancel(context.Background())
	r.signal, r.hangUp = signal, clientOut.Close
	go func() {
		defer close(r.exited)
		_ = Serve(ctx, Daemons{Foreground: client.LocalName, Find: r.find, Requester: func() string { return "ana" }}, serverIn, serverOut)
	}()
	var err error
	r.peer, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		//nolint:staticcheck // As in sendNews.
		LoggingMessageHandler:       func(_ context.Context, m *mcp.LoggingMessageRequest) { r.messages <- recast[message](m.Params) },
		ProgressNotificationHandler: func(_ context.Context, p *mcp.ProgressNotificationClientRequest) { r.progress <- p.Params },
	}).Connect(t.Context(), &mcp.IOTransport{Reader: clientIn, Writer: clientOut}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	r.check(err)
	t.Cleanup(func() { _ = r.hangUp(); <-r.exited })
	return r
}

func (r *rig) find(name string) (client.Endpoint, error) {
	if name == client.LocalName {
		return r, nil
	}
	return cmp.Or(r.remote.Load(), r), nil
}

func recast[T any](value any) (out T) {
	text, _ := json.Marshal(value)
	_ = json.Unmarshal(text, &out)
	return out
}

func (r *rig) Start(ctx context.Context) (*client.Conn, error) {
	r.mayLaunch.Add(1)
	return r.Dial(ctx)
}

func (r *rig) Revive(ctx context.Context) (*client.Conn, error) { return r.Start(ctx) }

func (r *rig) Dial(ctx context.Context) (*client.Conn, error) {
	r.dials.Add(1)
	daemon, err := net.Dial("unix", r.daemon.Home.Socket())
	if err != nil {
		return nil, client.ErrNotRunning
	}
	tap, server := net.Pipe()
	go relay(tap, daemon, nil, func(frame api.Frame) bool {
		switch frame.Type {
		case api.OpRenew.Name:
			r.renews.Add(1)
		case api.OpCancel.Name:
			r.cancels.Add(1)
		case api.OpRelease.Name:
			r.releases.Add(1)
			if hook := r.onRelease.Swap(nil); hook != nil {
				go func() { // A daemon runs the calls of one connection side by side.
					if refusal := (*hook)(); refusal != nil {
						_ = json.NewEncoder(tap).Encode(api.Frame{ID: frame.ID, Error: refusal})
					} else {
						_ = json.NewEncoder(daemon).Encode(frame)
					}
				}()
				return false
			}
		}
		return true
	})
	go relay(daemon, tap, r.rewrite.Load(), func(frame api.Frame) bool {
		if hook := r.onGrant.Load(); hook != nil && strings.Contains(string(frame.Payload), `"timing"`) {
			(*hook)()
		}
		return true
	})
	r.open.Add(1)
	return client.Connect(ctx, &counted{Conn: server, open: &r.open}, "ana", "")
}

type counted struct {
	net.Conn
	open   *atomic.Int32
	closed atomic.Bool
}

func (c *counted) Close() error {
	if !c.closed.Swap(true) {
		c.open.Add(-1)
	}
	return c.Conn.Close()
}

func relay(from, to net.Conn, rewrite *strings.Replacer, pass func(api.Frame) bool) {
	defer func() { _ = to.Close() }()
	for lines := bufio.NewScanner(from); lines.Scan(); {
		if pass(recast[api.Frame](json.RawMessage(lines.Bytes()))) {
			_, _ = cmp.Or(rewrite, strings.NewReplacer()).WriteString(to, lines.Text()+"\n")
		}
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func receive[T any](r *rig, from <-chan T) (value T) {
	r.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		r.Fatal("gave up waiting")
	}
	return value
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if await.Until(ctx, 10*time.Millisecond, func() (bool, error) { return holds(), nil }) != nil {
		r.Fatalf("gave up waiting until %s", what)
	}
}

// begin starts a tool call. Its result is nil if there was no answer.
func (r *rig) begin(ctx context.Context, tool, arguments string) <-chan *mcp.CallToolResult {
	done := make(chan *mcp.CallToolResult, 1)
	params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments), Meta: mcp.Meta{"progressToken": "token"}}
	go func() {
		result, _ := r.peer.CallTool(ctx, params)
		done <- result
	}()
	return done
}

func textOf(result *mcp.CallToolResult) string {
	if result == nil {
		return `{"code": "no answer"}`
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func succeeded[T any](r *rig, call <-chan *mcp.CallToolResult) T {
	r.Helper()
	result := receive(r, call)
	if result == nil || result.IsError {
		r.Fatalf("the call failed: %s", textOf(result))
	}
	return recast[T](result.StructuredContent)
}

func (r *rig) failed(call <-chan *mcp.CallToolResult, code api.Code, inMessage string) {
	r.Helper()
	result := receive(r, call)
	failure := recast[api.Error](json.RawMessage(textOf(result)))
	if failure.Code != code || !strings.Contains(failure.Message, inMessage) || !result.IsError || result.StructuredContent != nil {
		r.Fatalf("got %s, want %s with %q", textOf(result), code, inMessage)
	}
}

func (r *rig) call(tool, arguments string) <-chan *mcp.CallToolResult {
	return r.begin(r.Context(), tool, arguments)
}

func (r *rig) lease(arguments string) api.Grant {
	r.Helper()
	return succeeded[api.Grant](r, r.call("lease_simulator", arguments))
}

func byID(lease api.Lease) string { return `{"leaseId": "` + lease.ID + `"}` }

func asAdmin[In, Out any](r *rig, op api.Op[In, Out], in In) Out {
	r.Helper()
	conn := r.daemon.Connect("admin")
	defer conn.Close()
	out, err := client.Call(context.Background(), conn, op, in)
	r.check(err)
	return out
}

func (r *rig) standing() []api.Lease { return asAdmin(r, api.OpLeases, api.None{}).Leases }

func (r *rig) stillHolds(lease api.Lease) {
	r.Helper()
	status := succeeded[leaseStatus](r, r.call("lease_status", "{}"))
	must.Equal(r, "whether the server holds "+lease.ID, status.Held && status.ID == lease.ID, true)
}

func (r *rig) heard(level string, lease api.Lease, reason string) {
	r.Helper()
	m := receive(r, r.messages)
	must.Equal(r, "the next notification", [5]string{m.Logger, m.Level, m.Data.LeaseID, m.Data.DeviceID, m.Data.Reason}, [5]string{"simlock", level, lease.ID, lease.DeviceID, reason})
}

// heardNoMore loses a new lease, whose notification comes after any that was still due.
func (r *rig) heardNoMore() {
	r.Helper()
	last := r.lease(`{"platform": "browser", "name": "last"}`).Lease
	asAdmin(r, api.OpRelease, api.LeaseID{LeaseID: last.ID})
	r.heard("warning", last, api.ReasonExplicit)
}

// queued waits for a call's progress to say so.
func (r *rig) queued() (p *mcp.ProgressNotificationParams) {
	r.Helper()
	for p == nil || !strings.Contains(p.Message, "queue") {
		p = receive(r, r.progress)
	}
	return p
}
