package fleet_test

import (
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/must"
)

// The worker would allow more, so only the gateway can be what refuses.
func TestAGatewaysOwnTTLSettingsHoldOnItsWorkers(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `"lease": {"defaultTtlMs": 600000, "maxTtlMs": 3600000}`)
	g.startWorker("only", 1)
	g.refuses(api.BadRequest, "a", func(r *api.LeaseRequest) { r.TTLMs = 3_600_001 })
	lease := g.lease("a").Lease
	must.Equal(t, "the default", lease.TTLMs, 600_000)
	fails(t, api.BadRequest, g.admin, api.OpRenew, api.RenewInput{LeaseID: lease.ID, TTLMs: 3_600_001})
	must.Equal(t, "a renew at the cap", call(t, g.admin, api.OpRenew, api.RenewInput{LeaseID: lease.ID, TTLMs: 3_600_000}).TTLMs, 3_600_000)
}
