package e2e

import (
	"context"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/must"
)

func TestALeasedBrowserOutlivesAKilledDaemonAndIsAdopted(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	grant := h.lease("browser")
	browser := browserAt(grant.Device.Address)
	h.killDaemon(syscall.SIGKILL)
	h.under(grant).command("node", playwrightScript(t, "visit.js"), "data:text/html,usable").start().exits(0)

	if renewed := parse[api.Lease](t, h.ok("lease", "renew", grant.Lease.ID)); renewed.TTLDeadline <= grant.Lease.TTLDeadline {
		t.Errorf("the renew left the deadline at %.0f", renewed.TTLDeadline)
	}
	must.Equal(t, "browser", browserAt(grant.Device.Address), browser)
	h.holdBrowser("--no-wait").exits(11)

	// Only a daemon that has adopted the process can notice its death.
	must.Succeed(t, h.browserProcess(grant.Device.ID).Signal(syscall.SIGKILL))
	h.awaitEvent("device.recovered", "leaseId", grant.Lease.ID)
	h.killDaemon(syscall.SIGKILL)
	h.ok("release", grant.Lease.ID)
	h.awaitDeviceState(grant.Device.ID, api.Deleted)
	h.browserIsGone(grant.Device.ID)
}

func TestADaemonKilledDuringABootLeavesNothingUnknown(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	resume := h.stallBoots()
	waiter := h.holdBrowser().says(`"stage":"booting"`)
	id := h.bootingBrowser()
	h.killDaemon(syscall.SIGKILL)
	waiter.exits(1, "DAEMON_CONNECTION_LOST")
	resume()
	h.eventually("Chrome has started with no daemon", func() bool {
		return h.homeHas("devices/browser/" + id + "/profile/Last Version")
	})

	h.ok("daemon", "start")
	h.awaitDeviceState(id, api.Deleted)
	h.browserIsGone(id)
	must.Equal(t, "requests", h.ok("list", "--requests"), "[]\n")
	must.Equal(t, "findings", len(h.browserFindings()), 0)
}

func TestAStopEndsNoLeaseAndAStartRestoresEachDeadline(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 3)
	kept, brief := h.lease("browser"), h.lease("browser")
	spare := h.spareBrowser()
	h.ok("lease", "renew", brief.Lease.ID, "--ttl", "2s")
	h.killDaemon(syscall.SIGTERM)
	must.Equal(t, "the socket is left", h.homeHas("daemon.sock"), false)
	mustContain(t, h.ok("daemon", "logs"), `"message":"Daemon stopped"`)
	h.browserIsGone(spare)
	if browserAt(kept.Device.Address) == "" {
		t.Error("the stop took a leased browser with it")
	}

	h.ok("daemon", "start")
	h.awaitEvent("lease.expired", "leaseId", brief.Lease.ID)
	must.Equal(t, "lease", h.onlyLease(), kept.Lease)
}

func TestTwentyRacingCommandsGetOneDaemon(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	for round, before := range []string{"an empty home", "a crash"} {
		var racers []*job
		for range 20 {
			racers = append(racers, h.start("status", "--json"))
		}
		daemons := map[int]bool{}
		for _, racer := range racers {
			daemons[parse[api.Status](t, racer.exits(0).stdout.String()).PID] = true
			must.Equal(t, "stderr after "+before, racer.stderr.String(), "")
		}
		must.Equal(t, "daemons that answered after "+before, len(daemons), 1)
		must.Equal(t, "daemons ever started", strings.Count(h.readHome("daemon.log"), `"Daemon started"`), round+1)
		h.killDaemon(syscall.SIGKILL)
	}
}

func TestACommandThatMeetsADyingDaemonStartsTheNext(t *testing.T) {
	t.Parallel()
	h := newHost(t, "{}")
	dying, err := net.ListenUnix("unix", &net.UnixAddr{Name: h.homeFile("daemon.sock")})
	must.Succeed(t, err)
	dying.SetUnlinkOnClose(false)
	must.Succeed(t, dying.SetDeadline(time.Now().Add(patience)))
	command := h.start("status")
	conn, err := dying.Accept()
	must.Succeed(t, err)
	must.Succeed(t, dying.Close())
	h.eventually("no child that another test is forking holds the listener", func() bool {
		probe, err := net.Dial("unix", h.homeFile("daemon.sock"))
		if err == nil {
			_ = probe.Close()
		}
		return err != nil
	})
	must.Succeed(t, conn.Close())
	command.exits(0)
}

func TestASecondDaemonInOneHomeLeavesTheFirstAlone(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	first := h.start("daemon", "run")
	h.eventually("it listens", func() bool { return h.answers() })
	h.run("daemon", "run").exits(0, "already running")
	must.Equal(t, "daemon", h.status().PID, first.Process.Pid)
	first.signal(syscall.SIGTERM).exits(0)
}

func TestTheDaemonStartsAndStopsOnRequest(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	must.Equal(t, "status", h.ok("daemon", "status", "--json"), `{"status":"stopped"}`+"\n")
	h.run("daemon", "stop").exits(1, "not running")
	h.run("daemon", "logs").exits(1, "simlock daemon start")
	must.Equal(t, "a home was made", h.homeHas("."), false)

	must.Equal(t, "answer", h.ok("daemon", "start"), "Daemon running\n")
	must.Equal(t, "answer", h.ok("daemon", "start", "--json"), `{"status":"running"}`+"\n")
	must.Equal(t, "status", h.ok("daemon", "status"), h.ok("status"))
	secret := h.readHome("admin.token")
	must.Equal(t, "answer", h.ok("daemon", "stop"), "Daemon stopping\n")
	must.Equal(t, "status", h.ok("daemon", "status"), "Daemon stopped\n")
	must.Equal(t, "admin.token is left", h.homeHas("admin.token"), false)

	h.run("list", "--token", strings.TrimSpace(secret)).exits(1, "refused the token", "FORBIDDEN")
	h.ok("list")
}

func TestTheHomeIsPrivateWhateverTheUmask(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	must.Succeed(t, os.Mkdir(h.home, 0o755))
	h.command("sh", "-c", "umask 0; simlock config set log.level debug && simlock lease --platform browser --detach").start().exits(0)
	secret := strings.TrimSpace(h.readHome("admin.token"))
	must.Succeed(t, filepath.WalkDir(h.home, func(path string, entry fs.DirEntry, err error) error {
		must.Succeed(t, err)
		info, err := entry.Info()
		must.Succeed(t, err)
		if want := map[bool]fs.FileMode{true: 0o700, false: 0o600}[entry.IsDir()]; info.Mode().Perm() != want {
			t.Errorf("%s has mode %o, want %o", path, info.Mode().Perm(), want)
		}
		if strings.HasPrefix(entry.Name(), "dev_") {
			return fs.SkipDir // Its files are Chrome's.
		}
		return nil
	}))
	if strings.Contains(h.ok("daemon", "logs")+h.ok("events"), secret) {
		t.Error("the admin secret is in a log")
	}
}

func TestOnlyTheOwnerOrAnAdminMayTouchALease(t *testing.T) {
	t.Parallel()
	h := newBrowserHost(t, 1)
	ana, bo := h.asAgent("ana"), h.asAgent("bo")
	asked := ana.holdBrowser("--detach", "--agent-id", "bo").exits(0, `{"notice":`)
	mustContain(t, asked.stdout.String(), `"role":"agent"`, `"ownerId":"ana"`, `"requesterId":"bo"`)
	id := asked.printedGrant().Lease.ID
	for _, command := range []string{
		"lease renew " + id, "lease renew --ttl 9h " + id, "release " + id, "release --all --yes", "list", "cleanup", "nuke --yes", "events",
		"config", "token list", "token create --role operator", "daemon stop", "doctor --fix", "doctor --purge-orphans --yes",
	} {
		bo.run(strings.Fields(command)...).exits(1, "FORBIDDEN")
	}
	bo.ok("status")
	bo.ok("doctor")
	h.ok("lease", "renew", id)
	ana.ok("lease", "renew", id)
	ana.ok("release", id)
}

func TestIdentityComesFromTheFirstSourceThatIsSet(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	requester := func(h *host) (string, int) {
		refused := h.holdBrowser("--device", "no-such-model").exits(12)
		events := h.events("lease.requested")
		return events[len(events)-1].Payload["requester"].(string), refused.Process.Pid
	}
	got, pid := requester(h.with("SIMLOCK_AGENT_ID="))
	must.Equal(t, "identity with nothing set", got, strconv.Itoa(pid))
	for _, source := range [][2]string{{"CODEX_SESSION_ID=c1", "codex:c1"}, {"CLAUDE_CODE_SESSION_ID=s1", "claude-code:s1"}, {"SIMLOCK_AGENT_ID=ana", "ana"}} {
		h = h.with(source[0])
		got, _ := requester(h)
		must.Equal(t, "identity with "+source[0], got, source[1])
	}
}

func TestTheLogRotatesAndCanBeFollowedThroughThat(t *testing.T) {
	t.Parallel()
	h := newHost(t, `{"log": {"level": "debug", "rotateBytes": 1000}}`)
	h.ok("daemon", "start")
	follower := h.start("daemon", "logs", "--follow").says("Daemon started")
	for i := range 20 {
		principal := "visitor-" + strconv.Itoa(i)
		conn, err := client.Local{Home: h.home, Principal: principal}.Dial(context.Background())
		must.Succeed(t, err)
		conn.Close()
		follower.says(`"` + principal + `"`)
	}
	must.Equal(t, "visits followed", strings.Count(follower.signal(syscall.SIGINT).exits(0).stdout.String(), "visitor-"), 20)

	older, newer := h.readHome("daemon.log.1"), h.readHome("daemon.log")
	if len(older) > 1000 || len(newer) > 1000 || strings.Contains(older, "Daemon started") {
		t.Errorf("the log was not kept to two files of 1000 bytes:\n%s\n%s", older, newer)
	}
	must.Equal(t, "logs", h.ok("daemon", "logs"), older+newer)
	for _, line := range parseLines[map[string]any](t, older+newer) {
		if line["timestamp"] == nil || line["level"] == nil || line["module"] == nil || line["message"] == nil {
			t.Errorf("incomplete log line %v", line)
		}
	}
}

func TestADaemonUnderNohupOutlastsAHangUp(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	daemon := h.command("nohup", binary, "daemon", "run").start()
	h.eventually("it listens", func() bool { return h.answers() })
	daemon.signal(syscall.SIGHUP).signal(syscall.SIGTERM).exits(0)
	mustContain(t, h.readHome("daemon.log"), `"reason":"received terminated"`)
}
