package e2e

import (
	"testing"

	"github.com/simlock/simlock/api"
)

// A removal that succeeds needs a cluster, and internal/fleet has one.
func TestGatewayRemoveRefusesAGatewayThatRuns(t *testing.T) {
	t.Parallel()
	g := startGateways(t, 1)[0]
	id := parse[api.GatewaysOutput](g, g.ok("gateway", "list")).Gateways[0].ID
	g.run("gateway", "remove", id).exits(2, "BAD_REQUEST", id, "not a disconnected gateway")
	mustContain(t, g.ok("gateway", "list"), id)
}
