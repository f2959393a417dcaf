package e2e

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/daemon/daemontest"
)

// gateway is a `simlock gateway serve` and its home.
type gateway struct {
	*host
	process *job
	address string
	// toPeers has the proxies through which it dials the others.
	toPeers map[*gateway]*proxy
}

// startGateways starts one gateway, or a cluster of three that meet through proxies.
func startGateways(t *testing.T, count int) (all []*gateway) {
	t.Helper()
	// NATS also tries each peer's port at the address that it came from. On Linux that finds nothing here.
	peerHost := map[bool]string{true: "127.0.0.2", false: "127.0.0.1"}[runtime.GOOS == "linux"]
	listens := map[*gateway]string{}
	for range count {
		g := &gateway{host: newHost(t, ""), address: fmt.Sprint("127.0.0.1:", daemontest.FreePort(t)), toPeers: map[*gateway]*proxy{}}
		all, listens[g] = append(all, g), fmt.Sprint(peerHost, ":", daemontest.FreePort(t))
	}
	for _, g := range all {
		_, port, _ := strings.Cut(g.address, ":")
		g.configure("http.port", port)
		var peers []string
		for peer, listen := range listens {
			if peer != g {
				g.toPeers[peer] = newProxy(t, listen)
				peers = append(peers, strings.TrimPrefix(g.toPeers[peer].url, "http://"))
			}
		}
		if cluster, _ := json.Marshal(api.Fields{"listen": listens[g], "peers": peers, "secret": "known to these three"}); count > 1 {
			g.configure("gateway.cluster", string(cluster))
		}
		g.serve()
	}
	return all
}

func (g *gateway) serve() { g.process = g.start("gateway", "serve").says("the gateway listens on") }

func (g *gateway) kill() { g.process.signal(syscall.SIGKILL).wait() }

func (h *host) token(role string) string {
	h.Helper()
	return parse[api.NewToken](h, h.ok("token", "create", "--role", role, "--json")).Secret
}

// part cuts the gateway off from the others, but not from workers or callers.
func (g *gateway) part() (heal func()) {
	var links []*proxy
	for peer, out := range g.toPeers {
		links = append(links, out, peer.toPeers[g])
	}
	for _, link := range links {
		link.cut()
	}
	return func() {
		for _, link := range links {
			link.restore()
		}
	}
}

func urlsOf(gateways ...*gateway) string {
	var urls []string
	for _, g := range gateways {
		urls = append(urls, "http://"+g.address)
	}
	return strings.Join(urls, ",")
}

// join makes the host a worker, with a token that g makes.
func (h *host) join(g *gateway, label, urls string) {
	h.Helper()
	h.ok("worker", "join", urls, "--token", g.token(api.TokenWorker), "--label", label)
	g.awaitWorker(label, api.Connected)
}

func (g *gateway) awaitWorker(label, connection string) (found api.Worker) {
	g.Helper()
	g.eventually(label+" is "+connection, func() bool {
		return slices.ContainsFunc(call(g.host, api.OpWorkerList, api.None{}).Workers, func(w api.Worker) bool {
			found = w
			return w.Label == label && w.Connection == connection
		})
	})
	return found
}

// leaderOf finds the gateway that leads the fleet's store, once all three are up to date.
func leaderOf(gateways []*gateway) (leader *gateway) {
	gateways[0].Helper()
	gateways[0].eventually("the cluster is whole", func() bool {
		return slices.ContainsFunc(gateways, func(g *gateway) bool {
			listing, current := g.run("gateway", "list"), 0
			if listing.wait() != 0 {
				return false
			}
			leader = nil
			for _, shown := range parse[api.GatewaysOutput](g, listing.stdout.String()).Gateways {
				if shown.State == api.GatewayCurrent {
					current++
				} else if shown.State == api.GatewayLeader && shown.Self {
					leader = g
				}
			}
			return leader != nil && current == 2
		})
	})
	return leader
}
