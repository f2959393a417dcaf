package httpapi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
)

const hello = `{"id": 1, "type": "hello", "payload": {"clientVersion": "1", "protocolVersion": 4}}`

type webSession struct {
	user
	ws *websocket.Conn
}

func (u user) upgrade(header ...string) webSession {
	u.Helper()
	headers := http.Header{"Authorization": {u.authorization}}
	for pair := range slices.Chunk(header, 2) {
		headers.Set(pair[0], pair[1])
	}
	ws, _, err := websocket.Dial(u.Context(), "ws://"+u.address()+api.SessionPath, &websocket.DialOptions{HTTPHeader: headers})
	must.Succeed(u, err)
	u.Cleanup(func() { _ = ws.CloseNow() })
	return webSession{u, ws}
}

func (w webSession) send(kind websocket.MessageType, message string) webSession {
	_ = w.ws.Write(w.Context(), kind, []byte(message)) // The next read says if it was refused.
	return w
}

func (w webSession) next() (frame api.Frame, err error) {
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	_, message, err := w.ws.Read(ctx)
	if err == nil {
		err = json.Unmarshal(message, &frame)
	}
	return frame, err
}

func (w webSession) call(message string) api.Frame {
	w.Helper()
	frame, err := w.send(websocket.MessageText, message).next()
	must.Succeed(w, err)
	return frame
}

func (w webSession) closes(code websocket.StatusCode) {
	w.Helper()
	var err error
	for err == nil {
		_, err = w.next()
	}
	must.Equal(w, fmt.Sprintf("the close code (%v)", err), websocket.CloseStatus(err), code)
}

func (u user) remote() *client.Remote {
	return &client.Remote{Access: client.Access{URL: u.scheme + "://" + u.address(), Token: strings.TrimPrefix(u.authorization, "Bearer ")}}
}

func TestASessionIsItsTokenWhateverHelloSays(t *testing.T) {
	s := start(t)
	s.nobody().get(api.SessionPath).is(401)
	secret, err := os.ReadFile(s.daemon.Home.AdminToken())
	must.Succeed(t, err)
	for token, role := range map[string]api.Role{api.TokenAgent: api.Agent, api.TokenViewer: api.Viewer, api.TokenOperator: api.Admin} {
		u := s.user(token)
		u.get(api.SessionPath).is(400)
		w := u.upgrade()
		var welcome api.Welcome
		must.Succeed(t, json.Unmarshal(w.call(fmt.Sprintf(`{"id": 1, "type": "hello",
			"payload": {"clientVersion": "1", "protocolVersion": 4, "principal": "boss", "credential": %q}}`+"\n", strings.TrimSpace(string(secret)))).Payload, &welcome))
		must.Equal(t, "the principal and role", welcome.Principal+string(welcome.Role), u.id+string(role))
		must.Equal(t, "it may clean up", w.call(`{"id": 2, "type": "cleanup.run"}`).Error == nil, role == api.Admin)
		must.Equal(t, "two frames in a message", w.call(hello+"\n"+hello).Error.Code, api.BadFrame)
	}
}

func TestASessionSaysWhyItCloses(t *testing.T) {
	s := start(t)
	u, revoked := s.user(api.TokenAgent), s.user(api.TokenAgent)
	u.upgrade().send(websocket.MessageBinary, hello).closes(websocket.StatusUnsupportedData)
	u.upgrade().send(websocket.MessageText, `{"id": 1, "type": "status.get"}`).closes(4003)
	full := hello + strings.Repeat(" ", api.MaxFrameBytes-len(hello))
	kept := u.upgrade()
	must.Equal(t, "a frame at the limit is answered", kept.call(full+"\n").Error == nil, true)
	u.upgrade().send(websocket.MessageText, full+"  ").closes(websocket.StatusMessageTooBig)

	greeted, ungreeted := revoked.upgrade(), revoked.upgrade()
	greeted.call(hello)
	admin(s, api.OpTokenRevoke, api.TokenID{ID: revoked.id})
	greeted.closes(4001)
	ungreeted.closes(4001)
	_, err := revoked.remote().Dial(t.Context())
	must.Equal(t, "a dial with that token", api.CodeOf(err), api.Unauthenticated)

	u.upgrade() // It never reads, and must not hold up the stop.
	s.daemon.Stop()
	kept.closes(websocket.StatusGoingAway)
}

func TestASessionCanBeWhatMovesItsOwnListener(t *testing.T) {
	s := start(t)
	u := s.user(api.TokenAgent)
	admin(s, api.OpRequest, api.LeaseRequest{Want: api.Want{Platform: api.IOS}})
	waiting := u.upgrade()
	waiting.call(hello)
	must.Equal(t, "the request's first news", waiting.call(`{"id": 2, "type": "lease.request", "payload": {"platform": "ios", "idempotencyKey": "k"}}`).Push, api.PushProgress)

	mover, port := u.upgrade(), daemontest.FreePort(t)
	must.Succeed(t, os.WriteFile(s.daemon.Home.Config(), []byte(configWith(on(port))), 0o600))
	mover.send(websocket.MessageText, hello).closes(websocket.StatusGoingAway)
	answer, err := waiting.next()
	must.Succeed(t, err)
	must.Equal(t, "the waiting request's answer", answer.Error.Code, api.DaemonStopping)
	s.port = port
	u.get("/v1/status").is(200)
}

func TestARemoteChecksCertificatesAndFollowsNoRedirect(t *testing.T) {
	s := start(t)
	u := s.user(api.TokenAgent)
	fails := func(remote *client.Remote, because string) {
		t.Helper()
		if _, err := remote.Dial(t.Context()); api.CodeOf(err) != api.RemoteUnreachable || !strings.Contains(err.Error(), because) {
			t.Fatalf("got %v, want it unreachable because of %q", err, because)
		}
	}
	redirecting := httptest.NewServer(http.RedirectHandler("http://"+s.address()+api.SessionPath, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	remote := u.remote()
	remote.URL = redirecting.URL
	fails(remote, "redirects")

	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	certify(t, certFile, keyFile)
	s.configure(on(s.port) + fmt.Sprintf(`, "tls": {"certFile": %q, "keyFile": %q}`, certFile, keyFile))
	remote.URL = "wss://" + s.address()
	fails(remote, "--ca-file")
	remote.CAFile = certFile
	conn, err := remote.Dial(t.Context())
	must.Succeed(t, err)
	defer conn.Close()
	must.Equal(t, "what it was dialled through", conn.Remote(), remote)
}

func TestEventsSinceGivesACallerOnlyItsOwn(t *testing.T) {
	s := start(t)
	conn, err := s.user(api.TokenAgent).remote().Dial(t.Context())
	must.Succeed(t, err)
	defer conn.Close()
	admin(s, api.OpRequest, api.LeaseRequest{Want: api.Want{Platform: api.IOS}})
	grant, err := conn.Request(t.Context(), api.LeaseRequest{Want: api.Want{Platform: api.Browser}}, nil)
	must.Succeed(t, err)
	since, err := client.Call(t.Context(), conn, api.OpEventsSince, api.SinceInput{AfterSeq: conn.Welcome.LastSeq, Epoch: conn.Welcome.Epoch})
	must.Succeed(t, err)
	for _, event := range since.Events {
		must.Equal(t, "the request of "+event.Event, event.Payload["requestId"], any(grant.Lease.RequestID))
	}
	last := since.Events[len(since.Events)-1]
	must.Equal(t, "the answer", fmt.Sprint(last.Event, since.Truncated, since.Latest >= last.Seq), "lease.grantedfalse true")
	since, err = client.Call(t.Context(), conn, api.OpEventsSince, api.SinceInput{Epoch: "another"})
	must.Succeed(t, err)
	must.Equal(t, "the answer for another log", fmt.Sprint(since.Events, since.Truncated), "[] true")
}
