package mcpserver

import (
	"context"
	"strings"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/tunnel"
)

// brought is a device of another machine, with the ports that lead to it.
type brought struct {
	api.Granted
	channel *client.Channel
}

// bring gives a far grant ports on this machine. A lease that has some keeps them.
// The others' are returned too, for keep to tie to their leases.
func (p *place) bring(ctx context.Context, grant api.Grant) (api.Grant, map[string]*brought, error) {
	all := grant.All()
	if l := p.held(grant.Lease.ID); l != nil && l.far != nil {
		for i, g := range all {
			if l := p.held(g.Lease.ID); l != nil && l.far != nil {
				all[i] = l.far.Granted
				all[i].Lease.TTLMs, all[i].Lease.TTLDeadline, all[i].Lease.LastRenewedAt = g.Lease.TTLMs, g.Lease.TTLDeadline, g.Lease.LastRenewedAt
			}
		}
		grant.Granted, grant.More = all[0], all[1:]
		return grant, nil, nil
	}
	tunnels, err := client.Bring(ctx, p.daemon, grant)
	if err != nil {
		return grant, nil, err
	}
	p.mu.Lock()
	urls := p.access.URL
	p.mu.Unlock()
	_ = tunnel.Record(urls, tunnels.Grant) // Without it, `simlock env` says what to do.
	opened := map[string]*brought{}
	for i, g := range tunnels.Grant.All() {
		opened[g.Lease.ID] = &brought{g, tunnels.Channels[i]}
	}
	return tunnels.Grant, opened, nil
}

func (b *brought) run(ctx context.Context, in runInput) (ran, error) {
	if in.Tool == "adb" {
		command, err := tunnel.ADBCommand(b.Granted, in.Args)
		if err != nil {
			return ran{}, err
		}
		return run(ctx, command, in.Stdin)
	}
	var stdout, stderr tail
	status, err := b.channel.Simctl(ctx, client.Command{Args: in.Args, Stdin: strings.NewReader(in.Stdin), Stdout: &stdout, Stderr: &stderr})
	return outcome(status, &stdout, &stderr), err
}
