package mcpserver

import (
	"context"
	"math"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/await"
)

// progressRepeat is the longest silence of a waiting call. A client may give up on one that says nothing.
const progressRepeat = 15 * time.Second

// progressOf passes progress on to a call that asked for it, until stop. For any other call, report is nil.
func progressOf(ctx context.Context, call *mcp.CallToolRequest) (report func(api.Progress), stop func()) {
	token := call.Params.GetProgressToken()
	if token == nil {
		return nil, func() {}
	}
	var last float64
	return relayProgress(func(p api.Progress) {
		last = max(score(p), last+1) // MCP wants it to rise, even when a request falls back.
		_ = call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: last, Total: max(3000, last), Message: p.Describe()})
	})
}

// relayProgress keeps report from waiting for send, since it runs on the connection that renews every lease.
// Nothing is sent once stop has returned.
func relayProgress(send func(api.Progress)) (report func(api.Progress), stop func()) {
	backlog, stopping, stopped := make(chan api.Progress, newsBacklog), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		var latest api.Progress
		var silence <-chan time.Time
		for {
			select {
			case latest = <-backlog:
			case <-silence:
			case <-stopping:
				if len(backlog) == 0 {
					return
				}
				latest = <-backlog
			}
			send(latest)
			silence = time.After(progressRepeat)
		}
	}()
	return func(p api.Progress) { await.Offer(backlog, p) }, func() { close(stopping); <-stopped }
}

// score gives each of the three long stages a thousand, and more of it the less is left.
func score(p api.Progress) float64 {
	part := func(left float64) float64 { return math.Round(1000 / (max(left, 0) + 1)) }
	seconds := math.Ceil(float64(p.EtaMs) / 1000)
	switch p.Stage {
	case api.StageQueued:
		return part(float64(p.QueuePosition))
	case api.StageProvisioning, api.StageReclaiming:
		return 1000 + part(seconds)
	case api.StageBooting:
		return 2000 + part(seconds)
	}
	return 0
}
