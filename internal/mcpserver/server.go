// Package mcpserver is `simlock mcp`: leasing as Model Context Protocol tools, over a pair of streams.
// One server is one session. It keeps the leases that it was granted, and releases them when it ends.
package mcpserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/guide"
	"github.com/simlock/simlock/internal/version"
)

// shutdownBudget covers all that a session does on its way out.
const shutdownBudget = 5 * time.Second

const instructionsURI = "simlock://instructions"

const serverInstructions = `Simlock gives you a booted iOS simulator, Android emulator or headless Chrome that nobody else uses.
Call lease_simulator, work on the device, then call release_simulator. The lease is renewed for you.
Never boot, erase, shut down or pick a device yourself: the others belong to other agents.
Sub-agents share this server, so each passes a name of its own to lease_simulator, and its leaseId to the other tools.
To use the device from a shell, start the command with: eval "$(simlock env --lease LEASE_ID)" &&
If you leased with a remote, add --remote NAME to that simlock env.`

// Serve runs a session until ctx or its input ends.
func Serve(ctx context.Context, daemons Daemons, in io.Reader, out io.WriteCloser) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	s := &session{
		daemons: daemons, ctx: ctx, id: "mcp-" + strings.ToLower(rand.Text()[:8]),
		news: make(chan news, newsBacklog), asking: map[string]chan struct{}{}, places: map[string]*place{},
	}
	s.routes = s.newRegistry()
	// The SDK keeps notifications back until a level is set, and few clients set one.
	options := &mcp.ServerSessionOptions{State: &mcp.ServerSessionState{LogLevel: "info"}}
	peer, err := s.server().Connect(context.WithoutCancel(ctx), newTransport(in, out, end), options)
	if err != nil {
		return err
	}
	go s.sendNews(peer)
	broken := make(chan error, 1)
	go func() {
		if err := peer.Wait(); err != nil && ctx.Err() == nil {
			broken <- fmt.Errorf("the MCP connection broke: %w; `simlock mcp` expects a client that sends one JSON-RPC message a line", err)
		}
		end()
	}()
	<-ctx.Done()

	budget, spent := context.WithTimeout(context.Background(), shutdownBudget)
	defer spent()
	go func() {
		defer spent()
		s.close(budget)
		_ = peer.Close()
	}()
	<-budget.Done()
	if len(broken) > 0 {
		return <-broken
	}
	return nil
}

func (s *session) server() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "simlock", Version: version.Version}, &mcp.ServerOptions{Instructions: serverInstructions})
	s.addTools(server)
	server.AddResource(&mcp.Resource{
		URI: instructionsURI, Name: "instructions", MIMEType: "text/markdown", Description: "How to lease and use a device from a shell.",
	}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: instructionsURI, MIMEType: "text/markdown", Text: guide.Instructions}}}, nil
	})
	return server
}

func sessionClosed() error {
	return api.Errorf(api.SessionClosed, "this MCP server is shutting down and releases its leases; start it again to lease another device")
}
