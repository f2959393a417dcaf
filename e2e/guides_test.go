package e2e

import (
	"bufio"
	"fmt"
	"image/png"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
)

// walks follow each page as its reader would.
var walks = map[string]func(*page){
	"README.md":        walkReadme,
	"docs/agents.md":   walkAgents,
	"docs/android.md":  walkAndroid,
	"docs/browser.md":  walkBrowser,
	"docs/ci.md":       walkCI,
	"docs/cli.md":      walkCLI,
	"docs/config.md":   walkConfig,
	"docs/console.md":  walkConsole,
	"docs/fleet.md":    walkFleet,
	"docs/go.md":       walkGo,
	"docs/http.md":     walkHTTP,
	"docs/ios.md":      walkIOS,
	"docs/protocol.md": walkProtocol,
	"docs/remotes.md":  walkRemotes,
	"docs/spares.md":   walkSpares,
	"docs/tunnels.md":  walkTunnels,
}

// notRun has the blocks that no walk can run, each by a phrase of its own. Run one by hand when you change it.
var notRun = []struct{ page, phrase, why string }{
	{"README.md", "make try", "`make test` is this suite, and TestTheDemonstrationSharesTwoBrowsersAmongThreeJobs runs the script of `make try`"},
	{"README.md", "make dist", "it builds for four systems, and installs a package as root"},
	{"docs/architecture.md", "─ engine ─", "a diagram"},
	{"docs/architecture.md", "─ leased ─", "a diagram"},
	{"docs/console.md", "scrape_configs", "it is for Prometheus, which the tests do not install"},
	{"docs/errors.md", `{"error"`, "a sample of output"},
	{"docs/go.md", "go mod tidy", "it needs the module proxy"},
}

func TestEveryBlockOfTheManualRunsOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	guides, _ := filepath.Glob("../docs/*.md")
	for _, path := range append(guides, "../README.md", "../CONTRIBUTING.md") {
		name := strings.TrimPrefix(path, "../")
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			p := readPage(t, name)
			for _, block := range notRun {
				if block.page == name {
					p.take(block.phrase)
					t.Logf("not run: %s: %s", block.phrase, block.why)
				}
			}
			if walk := walks[name]; walk != nil {
				walk(p)
			}
			for _, block := range p.left {
				t.Errorf("nothing runs this block of %s. Add it to the page's walk, or to notRun with the reason:\n%s", name, block)
			}
		})
	}
}

// ownHTTPPort is a member of a config, which keeps a listener off the default port.
func ownHTTPPort(t testing.TB) string {
	return fmt.Sprintf(`"http": {"port": %d}`, daemontest.FreePort(t))
}

func (h *host) mustHavePicture(name string) {
	h.Helper()
	file, err := os.Open(filepath.Join(h.dir, name))
	must.Succeed(h, err)
	defer func() { _ = file.Close() }()
	_, err = png.Decode(file)
	must.Succeed(h, err)
}

func walkReadme(p *page) {
	h := newMobileHost(p.T, ownHTTPPort(p)).inProject()
	p.run(h, "simlock run", "gradlew connectedCheck: found", "the page is 412 wide", "Queue depth: 0", "#link=", ".claude.json")
}

// walkBrowser leaves the running to the README's walk: the block is a project's test.js, and its comment a line of the README.
func walkBrowser(p *page) {
	command, _, _ := strings.Cut(p.take("connectOverCDP"), "\n")
	mustContain(p, readPage(p.T, "README.md").take("simlock run"), strings.TrimPrefix(command, "// "))
}

func walkCLI(p *page) {
	h := newBrowserHost(p.T, 1).inProject()
	p.run(h, "node test.js", "the page is")
	h.mustHavePicture("last.png")
}

func walkConfig(p *page) {
	h := newHost(p.T, "")
	p.run(h, "config unset", "14400000")
	must.Equal(p, "the limit", strings.TrimSpace(h.ok("config", "get", "capacity.config.limits.browser.maxRunning")), "8")
	h.write("home/config.json", p.take(`"strategy"`))
	read := h.run("config", "get", "capacity.config.android.maxRunning").exits(0)
	must.Equal(p, "the limit, with any warning", read.stdout.String()+read.stderr.String(), "1\n")
}

func walkConsole(p *page) {
	h, farm := newHost(p.T, "{"+ownHTTPPort(p)+"}").inProject(), newHost(p.T, "").serveRemotely()
	h.with("SIMLOCK_TOKEN="+farm.host.token(api.TokenViewer)).ok("remote", "add", "farm", farm.url)
	must.Equal(p, "links", strings.Count(p.run(h, "simlock console", farm.url), "#link="), 2)
	p.run(h, "simlock stats", `"partial"`)
	mustContain(p, h.readHome("../usage.csv"), ",grants,")
}

func walkHTTP(p *page) {
	h := newHost(p.T, "{"+ownHTTPPort(p)+"}")
	p.run(h, "http.enabled")
	p.run(h, "lease-requests", "event: granted", "webSocketDebuggerUrl", `"notices":[]`, `"released":true`)
	h.mustHavePicture("screen.png")
	must.Equal(p, "leases left", len(h.status().Leases), 0)
}

// walkProtocol sends each frame marked →, and waits for one with all the keys of each marked ←.
func walkProtocol(p *page) {
	h := newBrowserHost(p.T, 1)
	h.ok("daemon", "start")
	conn, err := net.Dial("unix", h.homeFile("daemon.sock"))
	must.Succeed(p, err)
	defer func() { _ = conn.Close() }()
	must.Succeed(p, conn.SetDeadline(time.Now().Add(patience)))
	frames, keys := bufio.NewReader(conn), regexp.MustCompile(`"\w+":`)
	for line := range strings.Lines(p.take(`"hello"`)) {
		if frame, sent := strings.CutPrefix(line, "→ "); sent {
			_, err = fmt.Fprint(conn, frame)
			must.Succeed(p, err)
			continue
		}
		for matches := false; !matches; {
			heard, err := frames.ReadString('\n')
			if err != nil || strings.Contains(heard, `"ok":false`) {
				p.Fatalf("heard %q (%v) while waiting for %s", heard, err, line)
			}
			matches = true
			for _, key := range keys.FindAllString(line, -1) {
				matches = matches && strings.Contains(heard, key)
			}
		}
	}
	must.Equal(p, "the lease's owner", h.onlyLease().OwnerID, "ci-3")
}
