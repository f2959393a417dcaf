package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
)

var (
	fenced = regexp.MustCompile("(?ms)^ *```[^\n]*\n(.*?)^ *```$")
	// placeholder is what a reader has to fill in. No test may dial or listen there.
	placeholder = regexp.MustCompile(`\w+\.example:\d+|0\.0\.0\.0|slk_…|/etc/\S+`)
)

// page is one of the manual's, whose blocks a test takes one by one.
type page struct {
	*testing.T
	// left has the blocks that nothing has taken.
	left []string
	// filled has pairs of a text of the page and what the test puts in its place.
	filled []string
}

func readPage(t *testing.T, name string) *page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", name))
	must.Succeed(t, err)
	p := &page{T: t}
	for _, match := range fenced.FindAllStringSubmatch(string(text), -1) {
		p.left = append(p.left, match[1])
	}
	return p
}

// take returns the first block left that has a phrase.
func (p *page) take(phrase string) string {
	p.Helper()
	at := slices.IndexFunc(p.left, func(block string) bool { return strings.Contains(block, phrase) })
	if at < 0 {
		p.Fatalf("no block with %q is left on the page", phrase)
	}
	block := p.left[at]
	p.left = slices.Delete(p.left, at, at+1)
	return block
}

// fill overrules any earlier pair for the same text.
func (p *page) fill(pairs ...string) { p.filled = append(pairs, p.filled...) }

func (p *page) complete(text string) string {
	p.Helper()
	text = strings.NewReplacer(p.filled...).Replace(text)
	if open := placeholder.FindString(text); open != "" {
		p.Fatalf("the test has to fill in %s in:\n%s", open, text)
	}
	return text
}

func (p *page) start(h *host, script string) *job {
	p.Helper()
	return h.command("bash", "-euo", "pipefail", "-c", p.complete(script)).start()
}

// shell runs a script to its end. A shell passes over a failure before `&&`, so name what each such line prints.
func (p *page) shell(h *host, script string, printed ...string) string {
	p.Helper()
	said := p.start(h, script).exits(0).stdout.String()
	mustContain(p, said, printed...)
	return said
}

// run takes a block and runs it.
func (p *page) run(h *host, phrase string, printed ...string) string {
	p.Helper()
	return p.shell(h, p.take(phrase), printed...)
}

// inProject gives a host what the recipes expect of their reader: an app, scripts, a coding agent, and stand-ins for other tools.
func (h *host) inProject() *host {
	h.Helper()
	tool, err := filepath.Abs("standin/tool.sh")
	must.Succeed(h, err)
	must.Succeed(h, os.MkdirAll(filepath.Join(h.dir, "bin"), 0o700))
	for _, name := range strings.Fields(`gradlew my-checks.sh sign-in.sh test.sh load-test.sh chat-test.sh
		bin/npx bin/npm bin/maestro bin/appium bin/agent-device bin/open bin/xdg-open`) {
		must.Succeed(h, os.Symlink(tool, filepath.Join(h.dir, name)))
	}
	h.write("app.apk", "package=com.example.app\n")
	for _, app := range []string{"App.app", "MyApp.app", "build/App.app"} {
		h.writeApp(app, "com.example.app")
	}
	must.Succeed(h, os.Symlink(playwrightScript(h, "node_modules"), filepath.Join(h.dir, "node_modules")))
	h.write("package.json", `{"type": "module"}`)
	h.write("test.js", `import { chromium } from "playwright-core";`+"\n"+readPage(h.T, "docs/browser.md").take("connectOverCDP")+
		"console.log(`the page is ${await page.evaluate('screen.width')} wide`);\nawait browser.close();")
	must.Succeed(h, os.MkdirAll(filepath.Join(h.getenv("HOME"), ".claude"), 0o700))
	return h.with("PATH="+filepath.Join(h.dir, "bin")+":"+h.getenv("PATH"), "DISPLAY=:0", "USERS_ADB_PORT="+h.getenv("ANDROID_ADB_SERVER_PORT"))
}

// certify makes a certificate for 127.0.0.1, and returns its file and its key's.
func (h *host) certify() (certFile, keyFile string) {
	certFile, keyFile = filepath.Join(h.dir, "cert.pem"), filepath.Join(h.dir, "key.pem")
	daemontest.Certify(h, certFile, keyFile)
	return certFile, keyFile
}
