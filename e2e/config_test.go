package e2e

import (
	"strings"
	"testing"

	"github.com/simlock/simlock/internal/must"
)

func TestAChangedSettingAppliesToTheRunningDaemon(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	held := h.lease("browser", "--ttl", "4h").Lease
	daemon := h.status().PID
	waiter := h.holdBrowser("--detach").says(saysQueued)
	h.configure("lease.defaultTtlMs", "600000", "lease.maxTtlMs", "600000")
	mustContain(t, h.ok("config", "set", "capacity.config.maxRunning", "2"), "capacity.config.maxRunning", h.homeFile("config.json"), "has it now")
	must.Equal(t, "TTL", waiter.exits(0).printedGrant().Lease.TTLMs, 600_000)
	mustContain(t, h.ok("lease", "renew", held.ID), `"ttlMs":14400000`)

	h.configure("capacity.config.maxRunning", "1")
	mustContain(t, h.ok("status"), "(over limit)")
	must.Equal(t, "leases", len(h.status().Leases), 2)

	h.ok("config", "unset", "lease.maxTtlMs")
	must.Equal(t, "default", h.ok("config", "get", "lease.maxTtlMs"), "14400000\n")
	mustContain(t, h.ok("config"), `"defaultTtlMs":600000`)
	must.Equal(t, "daemon", h.status().PID, daemon)
}

func TestAValueCanComeFromStdin(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	h.run("config", "set", "gateway.token", "-").exits(2, "stdin must hold the value")
	set := h.command("sh", "-c", `printf 'slk_secret\r\n' | simlock config set gateway.token -`)
	set.start().exits(0)
	mustContain(t, h.readHome("config.json"), `"slk_secret"`)
}

func TestASettingThatNeedsARestartSaysSo(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	mustContain(t, h.ok("config", "set", "log.level", "warn"), "when the daemon starts")
	must.Equal(t, "a daemon was started", h.homeHas("daemon.sock"), false)
	h.ok("daemon", "start")
	mustContain(t, h.ok("config", "set", "drivers.browser.deviceRoot", h.dir+"/profiles"), "after a restart", "simlock daemon stop")
	h.run("status").exits(0, "waits for a restart")
	h.ok("daemon", "stop")
	must.Equal(t, "root", parse[string](t, h.ok("config", "get", "drivers.browser.deviceRoot")), h.dir+"/profiles")
}

func TestAnInvalidChangeIsRefusedAndTheOldSettingsStay(t *testing.T) {
	t.Parallel()
	const sound = `{"lease": {"defaultTtlMs": 60000}}`
	h := newHost(t, sound)
	h.ok("daemon", "start")
	h.run("config", "set", "lease.defaultTtlMs", "15m").exits(2, "lease.defaultTtlMs", "expected number")
	h.run("config", "set", "lease.maxTtlMs", "1000").exits(2, "lease.defaultTtlMs", "at most lease.maxTtlMs")
	h.run("config", "set", "log.level", "loud").exits(2, "log.level", "debug")
	for _, command := range []string{"get lease.maxTTL", "set lease.maxTTL 1", "unset lease.maxTTL"} {
		h.run(strings.Fields("config "+command)...).exits(2, "nearest known key", "lease.maxTtlMs")
	}
	must.Equal(t, "file", h.readHome("config.json"), withoutSpares(sound))

	h.write("home/config.json", `{"lease": {"defaultTtlMs": 0}}`)
	must.Equal(t, "value", h.run("config", "get", "lease.defaultTtlMs").exits(0, "lease.defaultTtlMs", "earlier settings").stdout.String(), "60000\n")
	h.ok("daemon", "stop")
	h.run("status").exits(1, "DAEMON_STARTUP_FAILED", "lease.defaultTtlMs", h.homeFile("config.json"))
	h.ok("config", "unset", "lease.defaultTtlMs")
	must.Equal(t, "stderr once mended", h.run("status").exits(0).stderr.String(), "")
}

func TestUnknownKeysWarnWhereTheUserLooks(t *testing.T) {
	t.Parallel()
	h := newHost(t, `{"lease": {"detachedTtlMs": 1000}, "idle": {"shutdownAfter": 1}}`)
	h.run("status").exits(0, "lease.detachedTtlMs", `nearest known key is \"idle.shutdownAfterMs\"`)
	must.Equal(t, "default", h.ok("config", "get", "lease.defaultTtlMs"), "900000\n")
	h.run("config", "unset", "lease.detachedTtlMs").exits(0, "idle.shutdownAfter")
	h.ok("config", "unset", "idle.shutdownAfter")
	must.Equal(t, "stderr once they are gone", h.run("status").exits(0).stderr.String(), "")
}

func TestAConfigReadsAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	h := newHost(t, "\ufeff{\r\n  // Short, for CI.\r\n  \"lease\": {\"defaultTtlMs\": 60000, /* a minute */},\r\n}\r\n")
	got := h.run("config", "get", "lease.defaultTtlMs").exits(0)
	must.Equal(t, "output", got.stdout.String()+got.stderr.String(), "60000\n")
	h.configure("log.level", "warn")
	mustContain(t, h.readHome("config.json"), "// Short, for CI.", "a minute", `"warn"`)
	h.ok("daemon", "stop")

	const broken = "{\n  \"log\": {}\n  \"lease\": {}\n}\n"
	h.write("home/config.json", broken)
	h.run("status").exits(1, "DAEMON_STARTUP_FAILED", "line 3", h.homeFile("config.json"))
	h.run("config", "set", "log.level", "info").exits(2, "line 3")
	must.Equal(t, "file", h.readHome("config.json"), broken)
	mustContain(t, h.ok("config", "schema"), `"$schema"`, `"defaultTtlMs"`)
}
