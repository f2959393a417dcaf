package cluster

import (
	"context"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/simlock/simlock/internal/await"
)

const (
	reopenEvery = 500 * time.Millisecond
	// roomToReopen keeps JetStream from repairing its files on a disk that is still full.
	roomToReopen = 1 << 20
)

// ReopenAfterFaults restarts a lone gateway's JetStream, which refuses every write after one has failed, until ctx ends.
// In a cluster the other two carry on, and only a new server would tell them that this one is back.
func (n *Node) ReopenAfterFaults(ctx context.Context) {
	for !n.clustered {
		var stream *Stream
		select {
		case <-ctx.Done():
			return
		case stream = <-n.putFailed:
		}
		// One that is not ready may only be slow to be made.
		for await.Closed(stream.ready) && await.Pause(ctx, reopenEvery) {
			fault := n.server.Healthz(&server.HealthzOptions{Account: fleetAccount, Stream: stream.settings.Name}).Error
			if fault == "" {
				break
			}
			if volume, err := disk.Usage(n.Dir); err == nil && volume.Free >= roomToReopen {
				n.Log.Warn("Reopening the fleet's store", "fault", fault)
				n.reopen()
			}
		}
	}
}

func (n *Node) reopen() {
	_ = n.server.ShutdownJetStream() // It keeps the files, and returns no error.
	// The server takes the rest from its options.
	if err := n.server.EnableJetStream(&server.JetStreamConfig{StoreDir: n.storeDir(), MaxStore: anySize}); err != nil {
		n.Log.Warn("Cannot reopen the fleet's store", "error", err.Error())
		_ = n.server.ShutdownJetStream() // Or it could pass for healthy.
	}
}
