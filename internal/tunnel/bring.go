package tunnel

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/adb"
	"github.com/simlock/simlock/internal/sameuser"
)

const portAttempts = 20

// The spare ports lie just past the range that daemons give out, and below the ephemeral ports.
const firstSparePort, endOfSparePorts = api.LastLeasePort + 1, 32768

// browserVariables hold a browser's address.
var browserVariables = []string{"SIMLOCK_CDP_URL", "PLAYWRIGHT_MCP_CDP_ENDPOINT"}

// Bring opens the ports that lead to a device, and returns its grant as if the device were on this machine.
// They stay until the channel is closed, and ctx bounds only the wait.
func (c *Channel) Bring(ctx context.Context, far api.Granted) (api.Granted, error) {
	g, address := Unreached(far), far.Device.Address
	switch g.Device.Spec.Platform {
	case api.Browser:
		port, err := listen(0)
		if err != nil {
			return g, err
		}
		c.forward(port.private(sameuser.Forbidden), DevTools, nil)
		address = fmt.Sprint("http://127.0.0.1:", port.number)
		for _, name := range browserVariables {
			g.Environment[name] = address
		}
	case api.Android:
		server, err := c.bringEmulator(ctx)
		if err != nil {
			return g, err
		}
		address = adb.Serial(server.ADBPort)
		maps.Copy(g.Environment, server.Environment())
	}
	g.Device.Address, g.Lease.Address, g.Environment[api.EnvDeviceAddress] = address, address, address
	if port, _ := strconv.Atoi(far.Environment[api.EnvPort]); port != 0 {
		port, err := c.sharePort(ctx, port)
		if err != nil {
			return g, err
		}
		g.Environment[api.EnvPort] = strconv.Itoa(port)
	}
	return g, context.Cause(ctx)
}

// sharePort finds a number that is free on both machines, so that localhost with it means the
// caller's server on either. It starts with the lease's own, unless no daemon would give that out:
// the other machine must not choose a port where a database or a debugger will listen later.
func (c *Channel) sharePort(ctx context.Context, own int) (port int, err error) {
	for attempt := range portAttempts {
		if port = own; attempt > 0 || own < api.FirstLeasePort || own > api.LastLeasePort {
			port = firstSparePort + rand.IntN(endOfSparePorts-firstSparePort)
		}
		if free(port) && c.reverse(ctx, header{Op: opListen, Port: port, Host: true}, port, true) == nil {
			return port, nil
		}
	}
	return 0, Refusal("found no port for %s that is free both here and on the device's machine; stop what listens on %d", api.EnvPort, own)
}
