package cluster

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/must"
)

func loneStream(t *testing.T, settings jetstream.StreamConfig) *Stream {
	t.Helper()
	n, err := Start(Options{Dir: t.TempDir(), Name: "lone-1", Log: slog.New(slog.DiscardHandler)})
	must.Succeed(t, err)
	var tasks sync.WaitGroup
	tasks.Go(func() { n.ReopenAfterFaults(t.Context()) })
	t.Cleanup(func() { tasks.Wait(); n.Close() })
	stream := n.Stream(settings)
	_, err = stream.create(t.Context())
	must.Succeed(t, err)
	close(stream.ready)
	return stream
}

func TestALogMayBeAllowedMoreThanItsDiskHasFree(t *testing.T) {
	_, err := loneStream(t, jetstream.StreamConfig{Name: "log", MaxBytes: 1 << 50}).Put(t.Context(), "log.a", 1)
	must.Succeed(t, err)
}

func TestALoneStoreTakesWritesAgainAfterOneHasFailed(t *testing.T) {
	stream := loneStream(t, jetstream.StreamConfig{Name: "log"})
	_, err := stream.Put(t.Context(), "log.before", "kept")
	must.Succeed(t, err)

	// The limit is the whole process's, so no test here may be parallel. It cuts the write short, as a full disk does.
	var usual syscall.Rlimit
	must.Succeed(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must.Succeed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 256 << 10, Max: usual.Max}))
	_, err = stream.Put(t.Context(), "log.lost", strings.Repeat("x", 512<<10))
	must.Succeed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	must.Equal(t, "the write failed", err != nil, true)

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	must.Succeed(t, await.Until(ctx, RetryPause, func() (bool, error) {
		_, err := stream.Put(ctx, "log.after", "new")
		return err == nil, nil
	}))
	messages, err := stream.read(ctx, "log.>", 0)
	must.Succeed(t, err)
	must.Equal(t, "the first message", string(messages[0].Data), `"kept"`)
	must.Equal(t, "the second message", string(messages[1].Data), `"new"`)
	must.Equal(t, "every write is still synced", stream.node.server.JetStreamConfig().SyncAlways, true)
}
