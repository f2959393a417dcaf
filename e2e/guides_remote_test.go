package e2e

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
)

// serveAsMac makes a host the page's mac.example, with TLS, and returns the file that a caller has to trust.
func (p *page) serveAsMac(h *host) (caFile string) {
	certFile, keyFile := h.certify()
	port := strconv.Itoa(daemontest.FreePort(p))
	h.configure("http.tls", fmt.Sprintf(`{"certFile": %q, "keyFile": %q}`, certFile, keyFile), "http.port", port, "http.enabled", "true")
	p.fill("mac.example:4700", "127.0.0.1:"+port)
	return certFile
}

func walkRemotes(p *page) {
	mac := newBrowserHost(p.T, 1)
	caller := newHost(p.T, "", "SIMLOCK_CA_FILE="+p.serveAsMac(mac))
	p.fill("slk_…", parse[api.NewToken](p, p.run(mac, "token create")).Secret)
	p.run(caller, "SIMLOCK_URL")
	caller.mustHavePicture("page.png")
	must.Equal(p, "a daemon on the caller's machine", caller.homeHas("simlock.db"), false)
}

func walkTunnels(p *page) {
	mac := newMobileHost(p.T).host
	caller := newHost(p.T, "", "SIMLOCK_CA_FILE="+p.serveAsMac(mac)).inProject()
	p.fill("slk_…", mac.token(api.TokenAgent), "adb logcat", "adb logcat -d") // Without -d it never ends.
	p.run(caller, "SIMLOCK_URL", "the page is", "Success", "beginning of main")
	caller.mustHavePicture("home.png")

	shell := caller.with(p.complete("SIMLOCK_URL=https://mac.example:4700"), p.complete("SIMLOCK_TOKEN=slk_…")).shellUnder(api.Android)
	server, near := devServer(p.T, "from the caller"), strconv.Itoa(daemontest.FreePort(p))
	p.fill("3000", server, "8100:18100", "7:"+near) // The stand-in's port 7 echoes.
	for command := range strings.Lines(p.take("simlock tunnel")) {
		p.start(shell.host, command).says("devicePort")
	}
	mustContain(p, shell.sh(`printf 'GET / HTTP/1.0\r\n\r\n' | adb shell nc localhost `+server), "from the caller")
	must.Equal(p, "the forward echoes", echoes(near), true)
	shell.end()
}

// walkFleet starts with one gateway, and grows it into three.
func walkFleet(p *page) {
	worker := newMobileHost(p.T).withSystemd()
	if runtime.GOOS != "linux" {
		p.fill("daemon install", "daemon start") // The user's own launchd would get the service.
	}
	certFile, keyFile := worker.certify()
	worker, caller := worker.with("SIMLOCK_CA_FILE="+certFile), newHost(p.T, "", "SIMLOCK_CA_FILE="+certFile).inProject()
	p.fill("/etc/simlock/cert.pem", certFile, "/etc/simlock/key.pem", keyFile, "0.0.0.0", "127.0.0.1")

	serve, peerAddresses := p.take("gateway serve"), map[*gateway]string{}
	var gateways []*gateway
	for _, name := range []string{"gw1", "gw2", "gw3"} {
		g, port := &gateway{host: newHost(p.T, "")}, strconv.Itoa(daemontest.FreePort(p))
		g.home = filepath.Join(g.dir, ".simlock-gateway")
		g.env = append(g.env, "SIMLOCK_HOME="+g.home, "SECRET=known to these three")
		g.configure("http.port", port)
		gateways, peerAddresses[g] = append(gateways, g), fmt.Sprint("127.0.0.1:", daemontest.FreePort(p))
		p.fill(name+".example:4700", "127.0.0.1:"+port, name+".example:4710", peerAddresses[g])
		p.start(g.host, serve).says("the gateway listens on")
	}
	tokens := parseLines[api.NewToken](p, p.run(gateways[0].host, "token create"))
	asWorker, asCaller := []string{"slk_…", tokens[0].Secret}, []string{"slk_…", tokens[1].Secret}
	p.fill(asWorker...)
	p.run(worker, "daemon install")
	p.fill(asCaller...)
	p.run(caller, "gradlew", "gradlew connectedCheck: found")

	cluster, list, _ := strings.Cut(p.take("gateway.cluster"), "simlock gateway list")
	for _, g := range gateways {
		p.fill("0.0.0.0:4710", peerAddresses[g])
		p.start(g.host, cluster).says("the gateway listens on")
	}
	p.shell(leaderOf(gateways).host, "simlock gateway list"+list, api.GatewayLeader)
	gateways[2].awaitWorker("mac-1", api.Connected)
	join, export, _ := strings.Cut(p.take("worker join"), "\n")
	p.fill(asWorker...)
	p.shell(worker, join)
	p.shell(caller.with("SIMLOCK_TOKEN="+tokens[1].Secret), export+"simlock run --platform android -- ./gradlew connectedCheck", "found its emulator")
}

// goGuide is a test file with room for the page's five blocks of Go.
const goGuide = `package guide

import (
	"context"
	"os"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/client/simlocktest"
)

func TestLease(t *testing.T) {
	%s
	println("leased", cdp)
}

func here(ctx context.Context) error {
	%s
	%s
	println("leases", len(status.Leases))
	return nil
}

func there(ctx context.Context, token string, request api.LeaseRequest) error {
	%s
	if err != nil {
		return err
	}
	defer holder.Release(ctx)
	%s
	println("brought", cdp)
	return err
}

func TestHold(t *testing.T) {
	if err := here(t.Context()); err != nil {
		t.Error(err)
	}
	if err := there(t.Context(), os.Getenv("TOKEN"), api.LeaseRequest{Want: api.Want{Platform: api.Browser}}); err != nil {
		t.Error(err)
	}
}
`

func walkGo(p *page) {
	mac := newBrowserHost(p.T, 2).serveRemotely()
	mac.configure("drivers.browser.executable", standInChrome(p))
	// Both ends of the reverse tunnel are on this machine, so they need different ports.
	p.fill("https://mac.example:4700", mac.url, "3000, 3000", fmt.Sprint(daemontest.FreePort(p), ", ", daemontest.FreePort(p)))
	source := mac.write("guide_test.go", p.complete(fmt.Sprintf(goGuide,
		p.take("simlocktest.Lease"), p.take("client.Local"), p.take("client.Call"), p.take("client.Remote"), p.take("client.Bring"))))
	program := filepath.Join(mac.dir, "guide")
	mustBuild(p, "test", "-c", "-vet=off", "-ldflags=-w", "-o", program, source)
	mac.with("TOKEN="+mac.token.Secret).command(program).start().exits(0, "leased http://127.0.0.1:", "leases 1", "brought http://127.0.0.1:")
}
