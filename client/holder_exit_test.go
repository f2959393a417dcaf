package client

import (
	"context"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
)

// holdIntoAnOutage returns a reconnecting holder that has just found its daemon gone.
func (s *script) holdIntoAnOutage() *Holder {
	holder := s.hold(true)
	s.answer(s.next("lease.renew"), lease(3*time.Minute, 2))
	s.down.Store(true)
	s.cut()
	s.heard("disconnected")
	return holder
}

func TestReleaseIfConnectedDoesNotReconnect(t *testing.T) {
	play(t, func(s *script) {
		holder := s.holdIntoAnOutage()
		s.down.Store(false)
		if err := holder.ReleaseIfConnected(s.Context()); api.CodeOf(err) != api.DaemonConnectionLost || len(s.frames) > 0 {
			s.Errorf("got %v and %d frames, want a lost connection and none", err, len(s.frames))
		}
	})
}

func TestAdoptingWithNoDialWaitsForTheDaemon(t *testing.T) {
	play(t, func(s *script) {
		s.down.Store(true)
		holder, err := Adopt(context.Background(), HoldOptions{Redial: s.dial}, api.Grant{Granted: api.Granted{Lease: lease(3*time.Minute, 1)}})
		if err != nil {
			s.Fatal(err)
		}
		defer holder.Close()
		time.Sleep(time.Minute)
		s.down.Store(false)
		s.next("lease.renew")
	})
}

func TestAReleaseGivesUpOnADaemonThatStaysAwayForAWholeTTL(t *testing.T) {
	play(t, func(s *script) {
		holder := s.holdIntoAnOutage()
		start := time.Now()
		if err := holder.Release(context.Background()); api.CodeOf(err) != api.DaemonConnectionLost || time.Since(start) != 3*time.Minute {
			s.Errorf("got %v after %v, want a lost connection after the TTL", err, time.Since(start))
		}
	})
}

func TestAHolderThatIsAskedFindsALossBeforeItsNews(t *testing.T) {
	play(t, func(s *script) {
		holder := s.hold(false)
		go func() { s.answer(s.next("lease.get"), holder.Grant()) }()
		if loss := holder.Lost(s.Context()); loss != nil {
			s.Fatalf("got %v for a lease that stands", loss)
		}
		go func() {
			s.refuse(s.next("lease.get"), api.UnknownLease)
			time.Sleep(time.Second)
			s.push(api.PushLeaseLost, "lse_1", api.ReasonKilled)
		}()
		if loss := holder.Lost(s.Context()); loss == nil || loss.Reason != api.ReasonKilled {
			s.Errorf("got %v, want the daemon's reason", loss)
		}
	})
}

func TestAHolderThatIsAskedReportsALossWhoseNewsComesBeforeTheAnswer(t *testing.T) {
	play(t, func(s *script) {
		holder := s.hold(false)
		go func() {
			s.next("lease.get")
			s.push(api.PushLeaseLost, "lse_1", api.ReasonKilled)
		}()
		if loss := holder.Lost(s.Context()); loss == nil || loss.Reason != api.ReasonKilled {
			s.Errorf("got %v, want the daemon's reason", loss)
		}
	})
}
