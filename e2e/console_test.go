package e2e

import (
	"encoding/csv"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
)

// driveConsole runs a scenario of playwright/console.js, which has a limit of its own on each step.
func (h *host) driveConsole(scenario string) {
	h.Helper()
	j := h.command("node", playwrightScript(h, "console.js"), installedChrome(h), scenario).start()
	select {
	case <-j.done:
	case <-time.After(3 * patience):
	}
	j.exits(0)
}

func TestTheConsoleInChromium(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 2, fmt.Sprintf(`"http": {"port": %d}`, daemontest.FreePort(t)))
	h.driveConsole("host")
	signIns := slices.DeleteFunc(call(h, api.OpTokenList, api.None{}).Tokens, func(token api.Token) bool { return token.Role != api.TokenOperator })
	must.Equal(t, "operators' links and sign-ins left after signing out", len(signIns), 0)
}

func TestTheConsoleOfAFleet(t *testing.T) {
	t.Parallel()
	g := startGateways(t, 1)[0]
	newBrowserHost(t, 2).join(g, "mini", urlsOf(g))
	g.driveConsole("fleet")

	stats := call(g.host, api.OpUsage, api.UsageInput{})
	mini := stats.Workers[0]
	must.Equal(t, "the worker's label, grants and slots", fmt.Sprintln(mini.Label, mini.Grants, mini.Slots), "mini 1 2\n")
	must.Equal(t, "the gateway's queue counts", stats.Total.QueuedMs > 0, true)
}

func TestTheConsoleCommandFindsAListener(t *testing.T) {
	t.Parallel()
	port := daemontest.FreePort(t)
	taken, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	must.Succeed(t, err)
	defer func() { _ = taken.Close() }()
	h := newHost(t, fmt.Sprintf(`{"http": {"port": %d, "host": "0.0.0.0", "allowPlaintext": true}}`, port))
	h.run("console").exits(2, "beyond loopback")

	h.ok("config", "unset", "http.host")
	for _, opener := range []string{"bin/xdg-open", "bin/open"} {
		h.writeScript(opener, `echo "$@" > arguments; curl -sS --noproxy '*' -D headers "$1" && mv headers opened`)
	}
	link := h.with("DISPLAY=:0", "PATH="+h.dir+"/bin:"+h.getenv("PATH")).run("console").exits(0, "is taken", "now on").stdout.String()
	_, secret, _ := strings.Cut(strings.TrimSpace(link), "#link=")
	must.Equal(t, "the secret is on a command line", strings.Contains(h.readHome("../arguments"), secret), false)
	h.eventually("the browser has its answer", func() bool { return h.homeHas("../opened") })
	mustContain(t, h.readHome("../opened"), "302 Found", "Location: "+strings.TrimSpace(link))
	site, _, _ := strings.Cut(link, api.ConsolePath)
	page, err := http.Get(site)
	must.Succeed(t, err)
	must.Succeed(t, page.Body.Close())
	must.Equal(t, "where the root leads", fmt.Sprint(page.StatusCode, " ", page.Request.URL.Path), "200 "+api.ConsolePath)

	viewer := newHost(t, "", "SIMLOCK_URL="+site, "SIMLOCK_TOKEN="+parse[api.NewToken](t, h.ok("token", "create", "--role", "viewer")).Secret)
	mustContain(t, viewer.ok("console", "--print", "--json"), `"url":"`+site+api.ConsolePath+"#link=", `"role":"viewer"`)
	must.Equal(t, "a daemon on the viewer's machine", viewer.homeHas("daemon.sock"), false)
}

func TestALookAtTheConsoleCostsNoLaterDaemonItsStart(t *testing.T) {
	t.Parallel()
	port := daemontest.FreePort(t)
	h := newHost(t, fmt.Sprintf(`{"http": {"port": %d}}`, port))
	site := fmt.Sprint("127.0.0.1:", port)
	restartBesideAStranger := func() net.Listener {
		h.ok("daemon", "stop")
		stranger, err := net.Listen("tcp", site)
		must.Succeed(t, err)
		t.Cleanup(func() { _ = stranger.Close() })
		h.run("status").exits(0, "without its optional listener", "in use")
		return stranger
	}
	mustContain(t, h.ok("console", "--print"), site)

	must.Succeed(t, restartBesideAStranger().Close())
	must.Equal(t, "http.enabled once the port is free", strings.TrimSpace(h.ok("config", "get", "http.enabled")), "true")

	restartBesideAStranger()
	link := h.run("console", "--print").exits(0, "is taken").stdout.String()
	must.Equal(t, "the link leads to the stranger", strings.Contains(link, site+"/"), false)

	h.ok("config", "set", "http.port", fmt.Sprint(port))
	h.run("gateway", "serve").exits(1, "DAEMON_STARTUP_FAILED", "in use")
}

func TestNamesStayTextInTheTerminalAndTheCSV(t *testing.T) {
	t.Parallel()
	const name = "=1+2;@x\x1b]0;title\a\u009b2J\u202e\nforged"
	h := newBrowserHost(t, 1, `"log": {"level": "debug"}`).with("SIMLOCK_AGENT_ID=" + name)
	h.lease("browser", "--label", name)
	h.ok("token", "create", "--role", "viewer", "--label", name)
	for _, command := range []string{
		"status", "status --json", "list --leases", "events", "token list", "daemon logs", "stats", "stats --json", "stats --csv", "lease --detach --platform browser",
	} {
		j := h.onTerminal(binary, strings.Fields(command)...)
		shown := j.ends(j.wait())
		mustContain(t, shown, "forged")
		for _, steering := range []string{"\x1b]", "\a", "\u009b", "\u202e", "\nforged"} {
			if strings.Contains(shown, steering) {
				t.Errorf("%s shows %q in %q", command, steering, shown)
			}
		}
	}

	records, err := csv.NewReader(strings.NewReader(h.ok("stats", "--since", "7d", "--csv"))).ReadAll()
	must.Succeed(t, err)
	last := records[len(records)-1]
	must.Equal(t, "the requester's row", strings.Join([]string{last[0], last[1], last[slices.Index(records[0], "grants")]}, "|"), "requester|'=1+2;'@x ]0;title  2J  forged|1")
	mustContain(t, h.onTerminal(binary, "stats").ends(0), "Too few requests to judge", "The event log reaches back only")
}
