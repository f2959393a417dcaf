package mcpserver

import (
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/await"
)

// newsBacklog is how much waits for a client that is not reading. More is dropped, so that renewing never waits.
const newsBacklog = 256

// quietRevision is the first of MCP that allows a log message only within a request that asked for it.
const quietRevision = "2026-07-28"

// news is the data of a notification about a lease.
type news struct {
	api.LeasePush
	Message string `json:"message"`
	good    bool
}

// hear takes the pushes of the local route, which are about every lease of the principal.
func (p *place) hear(kind string, payload json.RawMessage) {
	var push api.LeasePush
	if json.Unmarshal(payload, &push) != nil {
		return
	}
	if kind == api.PushLeaseLost {
		p.lose(push)
	} else if p.held(push.LeaseID) == nil { // The holder of one of ours hears the same, and stays connected.
		p.announce(kind, push)
	}
}

func (p *place) notice(notice client.Notice) {
	if l := p.held(notice.LeaseID); l != nil && l.far != nil && notice.Kind == api.PushDeviceRecovered {
		notice.Address = l.far.Lease.Address
	}
	p.announce(notice.Kind, notice.LeasePush)
}

func (s *session) announce(kind string, push api.LeasePush) {
	if s.ctx.Err() != nil {
		return // A shutdown's own releases are no losses.
	}
	item := news{LeasePush: push}
	switch kind {
	case api.PushLeaseLost:
		item.Message = fmt.Sprintf("Lease %s has ended (%s). Stop using its device, and lease another if you need one.", push.LeaseID, push.Reason)
	case api.PushDeviceUnhealthy:
		item.Message = fmt.Sprintf("The device of lease %s crashed and is being restarted. The lease stands.", push.LeaseID)
	case api.PushDeviceRecovered:
		item.Message, item.good = fmt.Sprintf("The device of lease %s is back. Start again whatever ran in it.", push.LeaseID), true
	default:
		return
	}
	await.Offer(s.news, item)
}

//nolint:staticcheck // The newest MCP revision deprecates logging, but clients of protocol 4 listen there.
func (s *session) sendNews(peer *mcp.ServerSession) {
	for {
		select {
		case item := <-s.news:
			if hello := peer.InitializeParams(); hello == nil || hello.ProtocolVersion >= quietRevision {
				continue
			}
			message := &mcp.LoggingMessageParams{Logger: "simlock", Level: "warning", Data: item}
			if item.good {
				message.Level = "info"
			}
			_ = peer.Log(s.ctx, message)
		case <-s.ctx.Done():
			return
		}
	}
}
