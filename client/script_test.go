package client

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simlock/simlock/api"
)

// script is the daemon's end of a holder's connections, which a test plays by hand in fake time.
type script struct {
	*testing.T
	start  time.Time
	frames chan api.Frame
	down   atomic.Bool
	asleep atomic.Int64

	mu      sync.Mutex
	conn    net.Conn
	notices []string
}

func play(t *testing.T, test func(*script)) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{T: t, start: time.Now(), frames: make(chan api.Frame, 100)}
		defer s.cut()
		test(s)
	})
}

func (s *script) dial(ctx context.Context) (*Conn, error) {
	if s.down.Load() {
		return nil, ErrNotRunning
	}
	ours, theirs := net.Pipe()
	s.mu.Lock()
	s.conn = ours
	s.mu.Unlock()
	go func() {
		for lines := bufio.NewScanner(ours); lines.Scan(); {
			var frame api.Frame
			if _ = json.Unmarshal(lines.Bytes(), &frame); frame.Type == api.OpHello.Name || frame.Type == api.OpEventsSince.Name {
				s.answer(frame, api.Fields{"epoch": "one"})
			} else {
				s.frames <- frame
			}
		}
	}()
	return Connect(ctx, theirs, "ana", "")
}

func (s *script) write(frame api.Fields) {
	s.mu.Lock()
	conn := s.conn
	s.mu.Unlock()
	_ = json.NewEncoder(conn).Encode(frame)
}

func (s *script) answer(to api.Frame, payload any) {
	s.write(api.Fields{"id": to.ID, "ok": true, "payload": payload})
}

func (s *script) refuse(to api.Frame, code api.Code) {
	s.write(api.Fields{"id": to.ID, "ok": false, "error": api.Errorf(code, "refused")})
}

func (s *script) push(kind, leaseID, reason string) {
	s.write(api.Fields{"push": kind, "payload": api.LeasePush{LeaseID: leaseID, Reason: reason}})
}

func (s *script) cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.conn.Close()
}

func (s *script) next(name string) api.Frame {
	s.Helper()
	frame := <-s.frames
	if frame.Type != name {
		s.Fatalf("got %s %s, want %s", frame.Type, frame.Payload, name)
	}
	return frame
}

// renewAt expects the next frame to be a renew that names no TTL, at a time since the start.
func (s *script) renewAt(at time.Duration) api.Frame {
	s.Helper()
	frame := s.next("lease.renew")
	if got := time.Since(s.start); got != at || string(frame.Payload) != `{"leaseId":"lse_1"}` {
		s.Fatalf("renew %s at %v, want one at %v", frame.Payload, got, at)
	}
	return frame
}

func (s *script) heard(want string) {
	s.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.notices, " "); got != want {
		s.Errorf("notices = %q, want %q", got, want)
	}
}

// lease has a deadline that is decades from the holder's clock, which must not matter.
func lease(ttl time.Duration, deadline api.Millis) api.Lease {
	return api.Lease{ID: "lse_1", DeviceID: "dev_1", TTLMs: api.In(ttl), TTLDeadline: deadline}
}

func (s *script) options(reconnect bool) HoldOptions {
	options := HoldOptions{
		Dial: s.dial, wall: func() time.Time { return time.Now().Add(time.Duration(s.asleep.Load())) },
		OnNotice: func(notice Notice) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.notices = append(s.notices, notice.Kind)
		},
	}
	if reconnect {
		options.Redial = s.dial
	}
	return options
}

// hold returns a holder of a lease with a TTL of three minutes.
func (s *script) hold(reconnect bool) *Holder {
	go func() { s.answer(<-s.frames, api.Granted{Lease: lease(3*time.Minute, 1)}) }()
	holder, err := Hold(s.Context(), s.options(reconnect))
	if err != nil {
		s.Fatal(err)
	}
	if reconnect {
		s.answer(s.renewAt(0), lease(3*time.Minute, 1))
	}
	return holder
}

func (s *script) lost(holder *Holder, reason string) {
	s.Helper()
	if lost, ok := errors.AsType[*LostError](holder.Err()); !ok || lost.Reason != reason {
		s.Errorf("the holder ended with %v, want a loss: %s", holder.Err(), reason)
	}
}
