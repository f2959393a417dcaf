// Package fleet is the gateway: to its callers a larger daemon, whose devices are its workers'.
//
// A worker is the only authority on its devices and leases, so calls about a lease go straight to it.
// What gateways must agree on (tokens, workers, requests) is in one JetStream stream, which each follows
// into memory and changes by compare-and-set. So any gateway may decide anything, and one with a stale view
// only fails to. The stream's leader does the chores, to save the others from racing it.
package fleet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/engine"
	"github.com/simlock/simlock/internal/fleet/cluster"
	"github.com/simlock/simlock/internal/pool"
	"github.com/simlock/simlock/internal/service"
)

const choresEvery = 250 * time.Millisecond

// Gateway is the service of a fleet, and its service.Backend.
type Gateway struct {
	*service.Service
	engine.Hub
	node          *cluster.Node
	state, events *cluster.Stream

	// ctx ends when the gateway closes, which waits for tasks.
	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
	// synced is closed once the view has first been brought up to date.
	synced chan struct{}
	replan chan struct{}
	outbox outbox

	mu      sync.Mutex
	tokens  map[string]stored[token]
	workers map[string]*worker
	book    book
}

// Start starts a gateway that keeps the fleet's store in dir. It serves at once, and a call that needs the store waits for it.
func Start(parts service.Parts, dir, name string, log *slog.Logger) (*Gateway, error) {
	settings := parts.Config.Get()
	node, err := cluster.Start(cluster.Options{Dir: dir, Name: name, Cluster: settings.Gateway.Cluster, Log: log})
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		node: node, synced: make(chan struct{}), replan: make(chan struct{}, 1), outbox: outbox{filled: make(chan struct{}, 1)},
		tokens: map[string]stored[token]{}, workers: map[string]*worker{}, book: newBook(),
	}
	retention := max(settings.EventLog.Retention.Duration(), repeatWindow)
	g.events = node.Stream(jetstream.StreamConfig{Name: eventStream, MaxAge: retention, MaxBytes: settings.EventLog.MaxBytes, Duplicates: repeatWindow})
	// Second, so that a cluster has a lone gateway's log before it knows of workers whose events it would copy again.
	g.state = node.Stream(jetstream.StreamConfig{Name: stateStream, MaxMsgsPerSubject: 1, AllowMsgTTL: true}, stateStream+".token.*", stateStream+".worker.*")
	g.ctx, g.stop = context.WithCancel(context.Background())
	parts.Backend, parts.Gateway, parts.Alone = g, true, g.alone
	g.Service = service.New(parts)
	g.handleOperations()

	cluster.Hear(node, topicUplink, g.heardOfUplink)
	cluster.Hear(node, topicAttended, g.heardAttended)
	g.tasks.Go(func() { node.Beat(g.ctx, g.state) })
	g.tasks.Go(func() { g.state.Follow(g.ctx, stateReader{g}) })
	g.tasks.Go(func() { g.events.Follow(g.ctx, logReader{g}) })
	g.tasks.Go(func() { node.ReopenAfterFaults(g.ctx) })
	g.tasks.Go(g.postEvents)
	g.tasks.Go(g.run)
	return g, nil
}

func (g *Gateway) handleOperations() {
	s := g.Service
	service.Handle(s, api.OpRequest, g.request)
	service.Handle(s, api.OpSubmit, g.submit)
	service.Handle(s, api.OpRequestGet, g.getRequest)
	service.Handle(s, api.OpCancel, g.cancel)

	service.Handle(s, api.OpRenew, g.renew)
	service.Handle(s, api.OpRelease, g.release)
	service.Handle(s, api.OpReleaseRun, g.releaseRun)
	service.Handle(s, api.OpReleaseAll, g.releaseAll)
	service.Handle(s, api.OpNotices, g.notices)
	service.Handle(s, api.OpLeaseGet, g.getLease)
	service.Handle(s, api.OpScreenshot, g.screenshot)
	service.Handle(s, api.OpBaselineSave, g.saveBaseline)

	service.Handle(s, api.OpStatus, g.status)
	service.Handle(s, api.OpLeases, g.leases)
	service.Handle(s, api.OpList, g.list)
	service.Handle(s, api.OpCatalog, g.catalog)
	service.Handle(s, api.OpBaselineList, g.listBaselines)
	service.Handle(s, api.OpBaselineRemove, g.removeBaseline)

	service.Handle(s, api.OpWorkerList, g.listWorkers)
	service.Handle(s, api.OpWorkerDrain, g.setDrained(true))
	service.Handle(s, api.OpWorkerUndrain, g.setDrained(false))
	service.Handle(s, api.OpWorkerRemove, g.removeWorker)
	service.Handle(s, api.OpGatewayList, g.listGateways)
	service.Handle(s, api.OpGatewayRemove, g.removeGateway)
	service.Handle(s, api.OpDoctor, g.doctor)

	workerOnly(s, api.OpCleanup)
	workerOnly(s, api.OpNuke)
	workerOnly(s, api.OpWarmList)
	workerOnly(s, api.OpWarmForget)
}

func workerOnly[In, Out any](s *service.Service, op api.Op[In, Out]) {
	service.Handle(s, op, func(context.Context, service.Call, In) (out Out, err error) {
		return out, api.Errorf(api.UnsupportedInGatewayMode, "%s is about one machine's devices, and a gateway has none; run it on that worker", op.Name)
	})
}

// Close ends no lease and no request with a key.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.stop()
	g.mu.Unlock()
	g.tasks.Wait()
	g.node.Close()
}

// spawn runs a task unless the gateway has closed. The caller holds g.mu.
func (g *Gateway) spawn(task func()) {
	if g.ctx.Err() == nil {
		g.tasks.Go(task)
	}
}

func (g *Gateway) run() {
	select {
	case <-g.state.Ready():
	case <-g.ctx.Done():
		return
	}
	if g.sync(g.ctx) != nil {
		return
	}
	g.dropForeignTokens()
	close(g.synced)
	chores, attendance := time.NewTicker(choresEvery), time.NewTicker(attendedEvery)
	defer chores.Stop()
	defer attendance.Stop()
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-attendance.C:
			g.tellAttended()
		case <-chores.C:
			g.locked(func() { g.chores(); g.plan(nil) })
		case <-g.replan:
			g.locked(func() { g.plan(nil) })
		}
	}
}

func (g *Gateway) locked(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}

func (g *Gateway) alone() bool { return g.node.Company().Err() != nil }

func (g *Gateway) settings() pool.Settings { return pool.Settings{Config: g.Config.Get()} }

func now() api.Millis { return api.At(time.Now()) }
