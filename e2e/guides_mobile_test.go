package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/must"
)

// makeStandins writes into the checkout. A mobile host has the same stand-ins already.
const makeStandins = "make standins && . bin/standins/env.sh"

func walkAndroid(p *page) {
	m := newMobileHost(p.T)
	h := m.inProject()
	m.sdk.StartADBServer() // The recipe's `adb start-server` would leave one that outlives the test.
	p.fill(makeStandins, "")
	p.run(h, "make standins", "\tdevice")
	p.run(h, "gradlew", "gradlew connectedCheck: found")
	p.run(h, "expo", "run:android: found", "run-android: found", "my-checks.sh: found")
	p.run(h, "maestro", "flow.yaml: found its emulator")
	p.run(h, "appium", "npm test: found Appium")
	p.run(h, "agent-device", "snapshot: found")
}

func walkIOS(p *page) {
	h := newMobileHost(p.T).inProject()
	p.fill(makeStandins, "")
	p.run(h, "xcodebuild test", "TEST SUCCEEDED")
	p.run(h, "make standins", "(Booted)")
	p.run(h, "-destination", "TEST SUCCEEDED", "com.example.app: ")
	p.run(h, "expo", "expo run:ios", "run-ios", "my-checks.sh: found")
	p.run(h, "maestro", "flow.yaml: found its simulator")
	p.run(h, "agent-device", "snapshot -i: found")

	grant := h.lease(api.IOS)
	h.write("settings.js", fmt.Sprintf("console.log(JSON.stringify([%s, {%s}]))", p.take("appium:udid"), p.take("ios.simulator")))
	p.shell(h.under(grant), "node settings.js", `"appium:udid":"`+grant.Device.Address, `"id":"`+grant.Device.Address)
}

func walkAgents(p *page) {
	h := newMobileHost(p.T).inProject()
	p.run(h, "simlock setup", "/home/.claude/skills/simlock/SKILL.md", ".mcp.json", "Get one only from Simlock")
	p.fill("--background", fmt.Sprint("--background --bind-pid ", os.Getpid())) // A test has no agent or interactive shell above it.
	holding, release, found := strings.Cut(p.take("--background"), "simlock release")
	must.Equal(p, "the block releases its lease", found, true)
	p.shell(h, holding, "Success")
	h.mustHavePicture("screen.png")
	p.shell(h, p.take("react-native start")+"wait", "start: found its port", "--no-packager: found its emulator")
	p.shell(h, "simlock release"+release)
	must.Equal(p, "leases left", len(h.status().Leases), 0)
}

// walkCI runs the workflow's steps, after one that has left a lease behind.
func walkCI(p *page) {
	h := newMobileHost(p.T).inProject().with("SIMLOCK_RUN=7-1-android", "GITHUB_REF_NAME=12/merge")
	h.lease(api.Android)
	var steps string
	for _, step := range regexp.MustCompile(`- run: (.*\n)`).FindAllStringSubmatch(p.take("SIMLOCK_RUN:"), -1) {
		steps += step[1]
	}
	p.shell(h, steps, "gradlew connectedCheck: found")
	must.Equal(p, "leases left", len(h.status().Leases), 0)
}

func walkSpares(p *page) {
	h := newMobileHost(p.T, `"warmPool": {"enabled": true}`).inProject()
	p.run(h, "warm set", `"wanted":2`, `{"kinds":[]}`)
	p.fill("remove signed-in", "remove signed-in --yes")
	p.run(h, "--prepare", "found the app signed in")
	h.configure("drivers.browser.executable", standInChrome(p))
	p.run(h, "--count", "found 3 browsers", "found both devices")
}
