package service

import (
	"context"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/config"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// withPasses runs a test in fake time on a host that has nothing but its store and the default settings.
func withPasses(t *testing.T, test func(t *testing.T, s *Service, newLink func() string)) {
	synctest.Test(t, func(t *testing.T) {
		db := must(store.Open(filepath.Join(t.TempDir(), "db"), func() (store.Seed, error) { return store.Seed{}, nil }))
		defer func() { _ = db.Close() }()
		settings := must(config.Open(filepath.Join(t.TempDir(), "config.json"), must(config.ThisMachine())))
		s := NewHost(Parts{Store: db, Config: settings}, nil, nil).Service
		test(t, s, func() string {
			made := must(Do(context.Background(), &Session{Caller: pool.Caller{Admin: true}, service: s}, api.OpConsoleLink, api.ConsoleLinkInput{}))
			return made.Path[len(api.ConsolePath+"#link="):]
		})
	})
}

func TestLinksAndSignInsExpire(t *testing.T) {
	withPasses(t, func(t *testing.T, s *Service, newLink func() string) {
		prompt, late := newLink(), newLink()
		time.Sleep(10*time.Minute - time.Second)
		secret := must(s.SignIn(t.Context(), prompt)).Secret
		time.Sleep(time.Second)
		if _, err := s.SignIn(t.Context(), late); api.CodeOf(err) != api.Unauthenticated {
			t.Errorf("a link of ten minutes ago: %v", err)
		}
		time.Sleep(7*24*time.Hour - 2*time.Second)
		must(s.SignedIn(secret))
		time.Sleep(time.Second)
		if _, err := s.SignedIn(secret); api.CodeOf(err) != api.Unauthenticated {
			t.Errorf("a sign-in of a week ago: %v", err)
		}
		if newLink(); len(s.Store.Tokens()) != 1 {
			t.Errorf("expired passes are still stored: %v", s.Store.Tokens())
		}
	})
}

func TestOnlyTheNewestPassesAreKept(t *testing.T) {
	withPasses(t, func(t *testing.T, s *Service, newLink func() string) {
		var links []string
		for range passesPerParent + 1 {
			links = append(links, newLink())
			time.Sleep(time.Second)
		}
		if _, err := s.SignIn(t.Context(), links[0]); err == nil || len(s.Store.Tokens()) != passesPerParent {
			t.Errorf("the oldest link gave %v, and %d are stored", err, len(s.Store.Tokens()))
		}
		must(s.SignIn(t.Context(), links[1]))
	})
}
