package client

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simlock/simlock/api"
)

func TestAHolderRenewsEveryThirdOfTheLeasesOwnTTLFromWhenItSent(t *testing.T) {
	play(t, func(s *script) {
		defer s.hold(false).Close()
		slow := s.renewAt(time.Minute)
		time.Sleep(20 * time.Second)
		s.answer(slow, lease(3*time.Minute, 2))
		s.answer(s.renewAt(2*time.Minute), lease(30*time.Second, 3))
		s.renewAt(2*time.Minute + 10*time.Second)
	})
}

func TestTheNewestAnswerWins(t *testing.T) {
	play(t, func(s *script) {
		holder := s.hold(false)
		defer holder.Close()
		older, newer := s.renewAt(time.Minute), s.renewAt(2*time.Minute)
		s.answer(newer, lease(3*time.Minute, 200))
		synctest.Wait()
		s.answer(older, lease(3*time.Minute, 100))
		synctest.Wait()
		if got := holder.Grant().Lease.TTLDeadline; got != 200 {
			s.Errorf("deadline = %v, want the newer answer's", got)
		}
	})
}

func TestAFailedRenewIsRetriedSoonerAsTheDeadlineNears(t *testing.T) {
	play(t, func(s *script) {
		defer s.hold(false).Close()
		s.refuse(s.renewAt(time.Minute), api.StorageFailed)
		s.refuse(s.renewAt(2*time.Minute), api.Internal)
		s.answer(s.renewAt(150*time.Second), lease(3*time.Minute, 2))
		s.renewAt(210 * time.Second)
		s.heard("renew-failed renew-failed")
	})
}

func TestAHolderThatCannotConfirmItsLeaseGivesUpAfterOneLastTry(t *testing.T) {
	play(t, func(s *script) {
		s.lost(s.hold(false), api.ReasonRenewFailed)
		if took := time.Since(s.start); took != 3*time.Minute+lastTry {
			s.Errorf("gave up after %v", took)
		}
	})
}

func TestAnUnknownLeaseEndsAHolderAsAPushDoes(t *testing.T) {
	play(t, func(s *script) {
		holder := s.hold(false)
		s.refuse(s.renewAt(time.Minute), api.UnknownLease)
		s.lost(holder, api.ReasonRenewRejected)
	})
	play(t, func(s *script) {
		holder := s.hold(false)
		s.push(api.PushLeaseLost, "lse_other", api.ReasonExplicit)
		s.push(api.PushDeviceUnhealthy, "lse_other", "crashed")
		s.push(api.PushDeviceRecovered, "lse_1", "")
		s.push(api.PushLeaseLost, "lse_1", api.ReasonKilled)
		s.cut()
		s.lost(holder, api.ReasonKilled)
		s.heard(api.PushDeviceRecovered)
	})
}

func TestALostConnectionIsNeverALostLease(t *testing.T) {
	play(t, func(s *script) {
		holder := s.hold(false)
		answered, _ := s.renewAt(time.Minute), s.renewAt(2*time.Minute)
		s.answer(answered, lease(3*time.Minute, 1_800_000_000_000))
		s.cut()
		err := holder.Err()
		if _, lost := errors.AsType[*LostError](err); lost || api.CodeOf(err) != api.DaemonConnectionLost || !strings.Contains(err.Error(), "lse_1 stands until 1800000000000") {
			s.Errorf("the holder ended with %v", err)
		}
		s.heard("")
	})
}

func TestAStoppedHolderReportsNothingMore(t *testing.T) {
	play(t, func(s *script) {
		holder := s.hold(false)
		inFlight := s.renewAt(time.Minute)
		go func() {
			release := s.next("lease.release")
			s.refuse(inFlight, api.Internal)
			s.push(api.PushDeviceUnhealthy, "lse_1", "crashed")
			s.answer(release, api.LeaseID{})
		}()
		if err := errors.Join(holder.Release(s.Context()), holder.Err()); err != nil {
			s.Error(err)
		}
		time.Sleep(time.Hour)
		if s.heard(""); len(s.frames) > 0 {
			s.Error("it went on renewing")
		}
	})
}

func TestAHolderRenewsAtOnceAfterTheHostHasSlept(t *testing.T) {
	play(t, func(s *script) {
		defer s.hold(false).Close()
		time.Sleep(time.Second)
		s.asleep.Store(int64(8 * time.Hour))
		s.answer(s.renewAt(wallCheck), lease(3*time.Minute, 2))
		s.renewAt(wallCheck + time.Minute)
	})
}

func TestAReconnectingHolderRidesOutAnOutage(t *testing.T) {
	play(t, func(s *script) {
		holder := s.hold(true)
		s.down.Store(true)
		s.cut()
		time.Sleep(170 * time.Second)
		s.down.Store(false)
		s.answer(s.next("lease.renew"), lease(3*time.Minute, 2))
		s.heard("disconnected reconnected")

		go func() {
			s.next("lease.release")
			s.cut()
			s.refuse(s.next("lease.release"), api.UnknownLease) // The first one had worked.
		}()
		if err := holder.Release(s.Context()); err != nil {
			s.Error(err)
		}
	})
}

func TestAWaitingRequestIsTakenUpAgainUnderItsKey(t *testing.T) {
	play(t, func(s *script) {
		go func() {
			first := s.next("lease.request")
			s.refuse(first, api.DaemonStopping)
			second := s.next("lease.request")
			if !strings.Contains(string(first.Payload), "idempotencyKey") || string(first.Payload) != string(second.Payload) {
				s.Errorf("asked %s and then %s", first.Payload, second.Payload)
			}
			s.answer(second, api.Granted{Lease: lease(time.Hour, 1)})
		}()
		holder, err := Hold(s.Context(), s.options(true))
		if err != nil {
			s.Fatal(err)
		}
		defer holder.Close()
		s.next("lease.renew") // The grant may be an old one.
	})
}

func TestATimeoutHoldsWhileTheDaemonIsAway(t *testing.T) {
	play(t, func(s *script) {
		go func() { <-s.frames; s.down.Store(true); s.cut() }()
		options := s.options(true)
		options.Request.TimeoutMs = 60_000
		if _, err := Hold(s.Context(), options); api.CodeOf(err) != api.QueueTimeout || time.Since(s.start) != time.Minute {
			s.Errorf("after %v: %v", time.Since(s.start), err)
		}
	})
}

func TestAGrantThatCrossesWithACancelIsReleased(t *testing.T) {
	play(t, func(s *script) {
		ctx, cancel := context.WithCancel(s.Context())
		released := make(chan string, 1)
		go func() {
			request := s.next("lease.request")
			cancel()
			crossed := s.next("lease.cancel")
			s.answer(request, api.Granted{Lease: lease(time.Hour, 1)})
			synctest.Wait()
			s.answer(crossed, api.CancelOutput{Result: api.NotFound})
			release := s.next("lease.release")
			released <- string(release.Payload)
			s.answer(release, api.LeaseID{})
		}()
		if _, err := Hold(ctx, s.options(false)); api.CodeOf(err) != api.Cancelled || !strings.Contains(<-released, "lse_1") {
			s.Errorf("Hold = %v", err)
		}
	})
}
