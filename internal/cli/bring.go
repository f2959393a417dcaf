package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/home"
	"github.com/simlock/simlock/internal/tunnel"
)

// far reports whether the devices of the target, once it has been reached, are on another machine.
func (a *app) far() bool {
	t, _ := a.target()
	return t.remote != nil || a.viaGateway.Load()
}

// bring makes a grant's devices usable on this machine until stop, and returns the grant that says how.
func (a *app) bring(ctx context.Context, grant api.Grant) (_ api.Grant, stop func(), err error) {
	if !a.far() {
		return grant, func() {}, nil
	}
	tunnels, err := client.Bring(ctx, a.settled.Endpoint, grant)
	if err != nil {
		return grant, func() {}, err
	}
	if err := tunnel.Record(a.settled.urls(), tunnels.Grant); err != nil {
		a.notice(fmt.Sprintf("`simlock env` will not find this lease's ports (%v); set %s to a folder that can be written", err, home.Variable))
	}
	return tunnels.Grant, tunnels.Close, nil
}

// needTunnel says what to do about devices that no port leads to. A simulator's tools need none.
func needTunnel(unreached []api.Granted) error {
	at := slices.IndexFunc(unreached, func(g api.Granted) bool { return g.Lease.Platform != api.IOS })
	if at < 0 {
		return nil
	}
	return api.Errorf(api.Usage, "the %s device is on another machine, and no process here keeps ports that lead to it; "+
		"leave `simlock tunnel open --lease %s` running and then use `simlock env`, or lease with --background", unreached[at].Lease.Platform, unreached[at].Lease.ID)
}
