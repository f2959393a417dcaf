package service

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"sync"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/schema"
	"github.com/simlock/simlock/internal/version"
)

// Peer is a session's connection.
type Peer interface {
	// Post queues a push, and never blocks.
	Post(kind string, payload any)
	// Send writes a push, and waits while the peer is slow.
	Send(kind string, payload any) error
	// HangUp closes the connection once the calls under way have been answered.
	HangUp()
}

// Session is one connection's identity and subscriptions. Closing it ends no lease.
type Session struct {
	pool.Caller
	// Extensions says that the peer can read values that protocol 4 lacks.
	Extensions bool
	// Far says that the peer is on another machine.
	Far bool

	service  *Service
	peer     Peer
	token    api.Token
	mismatch error
	unlisten func()

	mu sync.Mutex
	// releasing holds the leases that this session is ending itself, and so is not told of.
	releasing       map[string]bool
	endSubscription context.CancelFunc
}

var decodeHello = schema.Decoder[api.Hello](api.OpHello.Strict)

// Open answers a hello. After a version mismatch it returns both a session and an error:
// that session can only stop the daemon.
func (s *Service) Open(peer Peer, payload json.RawMessage) (*Session, api.Welcome, error) {
	return s.open(peer, payload, s.admit)
}

// Open answers a hello that came under this session's token, which alone decides the principal and the role.
// Only this session hears of a revocation, so it must outlast the new one.
func (s *Session) Open(peer Peer, payload json.RawMessage) (*Session, api.Welcome, error) {
	return s.service.open(peer, payload, func(session *Session, _ string) error {
		session.Caller, session.token, session.Far = s.Caller, s.token, s.Far
		return nil
	})
}

func (s *Service) open(peer Peer, payload json.RawMessage, admit func(_ *Session, credential string) error) (*Session, api.Welcome, error) {
	hello, err := decodeHello(payload)
	if err != nil {
		return nil, api.Welcome{}, err
	}
	theirs := cmp.Or(hello.ProtocolRange, &api.Range{Min: hello.ProtocolVersion, Max: hello.ProtocolVersion})
	if *theirs == (api.Range{}) {
		return nil, api.Welcome{}, api.Errorf(api.BadRequest, "protocolRange: expected it, or protocolVersion, to be present")
	}
	session := &Session{
		Caller:     pool.Caller{Principal: cmp.Or(hello.Principal, strconv.Itoa(os.Getpid()))},
		Extensions: hello.Capabilities.Extensions, service: s, peer: peer, releasing: map[string]bool{},
	}
	if err := admit(session, hello.Credential); err != nil {
		return nil, api.Welcome{}, err
	}
	session.unlisten = s.Backend.Listen(session.Principal, session.hear)

	ours := api.Range{Min: api.ProtocolVersion, Max: api.ProtocolVersion}
	if theirs.Min > ours.Max || theirs.Max < ours.Min {
		session.mismatch = api.Errorf(api.ProtocolVersionUnsupported,
			"the client speaks protocol %d to %d and this daemon speaks %d; upgrade the older one, then run `simlock daemon stop`", theirs.Min, theirs.Max, ours.Max).
			With(api.Fields{"client": theirs, "daemon": ours, "daemonVersion": version.Version})
		return session, api.Welcome{}, session.mismatch
	}
	welcome := api.Welcome{
		ProtocolVersion: ours.Max, DaemonProtocolRange: ours, Version: version.Version, Role: api.Agent, Principal: session.Principal,
		Epoch: s.Store.Epoch(), LastSeq: s.Store.LastSeq(), Gateway: s.Gateway, Alone: s.Gateway && s.Alone(),
		Warnings: s.Config.Refresh(), // Every command connects, so an edit to the file applies from the next one.
	}
	if session.Admin {
		welcome.Role = api.Admin
	} else if session.Viewer {
		welcome.Role = api.Viewer
	}
	s.Log.Debug("Session opened", "principal", session.Principal, "role", string(welcome.Role), "clientVersion", hello.ClientVersion)
	return session, welcome, nil
}

// admit checks the credential and lists the session in one step, so that no revocation can miss it.
func (s *Service) admit(session *Session, credential string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if subtle.ConstantTimeCompare([]byte(credential), []byte(s.AdminSecret)) == 1 {
		session.Admin = true
	} else if credential != "" && (!session.useToken(credential) || session.token.Role == api.TokenAgent) {
		return api.Errorf(api.AdminAuthenticationFailed, "the credential is neither an operator or viewer token nor this daemon's admin.token; leave it out to connect as an agent")
	}
	s.sessions[session] = true
	return nil
}

func (s *Session) useToken(secret string) (found bool) {
	s.token, found = s.service.Store.TokenByHash(Hash(secret))
	s.Admin, s.Viewer = s.token.Role == api.TokenOperator, s.token.Role == api.TokenViewer
	return found && s.token.Role != api.TokenWorker
}

// Authenticate opens a session for a bearer token, whose id is the principal. It gets no pushes.
// hangUp is called if the token is revoked before the session is closed.
func (s *Service) Authenticate(secret string, hangUp func()) (*Session, error) {
	session := s.silentSession(pool.Caller{}, hangUp)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !session.useToken(secret) {
		return nil, api.Errorf(api.Unauthenticated, "send a token as `Authorization: Bearer <secret>`; `simlock token create` makes one")
	}
	session.Principal, s.sessions[session] = session.token.ID, true
	return session, nil
}

// silentSession gets no pushes.
func (s *Service) silentSession(caller pool.Caller, hangUp func()) *Session {
	return &Session{Caller: caller, Extensions: true, service: s, peer: silent(hangUp), releasing: map[string]bool{}}
}

// silent is a Peer that can only be hung up on.
type silent func()

func (silent) Post(string, any)       {}
func (silent) Send(string, any) error { return errors.ErrUnsupported }
func (s silent) HangUp()              { s() }

// Close ends the session's pushes.
func (s *Session) Close() {
	if s.unlisten != nil {
		s.unlisten()
	}
	s.setSubscription(nil)
	s.service.feed.remove(s)
	s.service.mu.Lock()
	defer s.service.mu.Unlock()
	delete(s.service.sessions, s)
}

// far reports whether a device's addresses could, for the peer, be those of somebody else's device.
func (s *Session) far() bool { return s.Far || s.service.Gateway }

func (s *Session) hear(push pool.Push) {
	if s.far() {
		push.Address = ""
	}
	s.mu.Lock()
	own := push.Kind == api.PushLeaseLost && s.releasing[push.LeaseID] && (push.Reason == api.ReasonExplicit || push.Reason == api.ReasonKilled)
	s.mu.Unlock()
	if !own {
		s.peer.Post(push.Kind, push.LeasePush)
	}
}

// Ending keeps the loss of leases from being pushed back to the session that ends them, until done is called.
func (s *Session) Ending(ids ...string) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		s.releasing[id] = true
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, id := range ids {
			delete(s.releasing, id)
		}
	}
}
