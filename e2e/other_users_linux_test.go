package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	sockets "github.com/shirou/gopsutil/v4/net"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/must"
)

// listeningPorts has the pid behind each.
func (h *host) listeningPorts() map[string]int {
	h.Helper()
	open, err := sockets.Connections("tcp")
	must.Succeed(h, err)
	ports := map[string]int{}
	for _, socket := range open {
		if socket.Status == "LISTEN" && socket.Pid > 0 {
			ports[strconv.Itoa(int(socket.Laddr.Port))] = int(socket.Pid)
		}
	}
	return ports
}

// intrude sends a request over a connection that has closed, and so is nobody's, before it is accepted.
// That stands in for another user's, which a test cannot make unless it is root.
func (h *host) intrude(port, request string) {
	h.Helper()
	var server int
	h.eventually("the port's process is found", func() bool { server = h.listeningPorts()[port]; return server > 0 })
	must.Succeed(h, syscall.Kill(server, syscall.SIGSTOP))
	defer func() { must.Succeed(h, syscall.Kill(server, syscall.SIGCONT)) }()
	h.eventually("each of its threads has stopped", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", server))
		for _, thread := range threads {
			if stat, _ := os.ReadFile(thread); !strings.Contains(string(stat), ") T ") {
				return false
			}
		}
		return true
	})
	syscall.ForkLock.RLock() // Or another test's new child could keep the connection open, and so ours.
	defer syscall.ForkLock.RUnlock()
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	must.Succeed(h, err)
	_, err = fmt.Fprint(conn, request)
	must.Succeed(h, err)
	must.Succeed(h, conn.Close())
}

func TestABrowserIsForItsOwnOSUser(t *testing.T) {
	t.Parallel()
	for _, allowed := range []string{"0", "1"} {
		t.Run("others allowed: "+allowed, func(t *testing.T) {
			t.Parallel()
			mac := newBrowserHost(t, 1).serveRemotely()
			if allowed == "1" {
				mac.configure("drivers.allowOtherUsers", "true")
				mac.ok("daemon", "stop")
				mac.ok("daemon", "start")
			}
			grant := mac.caller("SIMLOCK_ALLOW_OTHER_USERS=" + allowed).holdBrowser().printedGrant()
			tunnel, own := grant.Environment["SIMLOCK_CDP_URL"], mac.onlyLease()
			for _, address := range []string{own.Address, tunnel} {
				mac.intrude(portOf(address), "PUT /json/new?data:,intruder HTTP/1.1\r\nHost: localhost\r\n\r\n")
			}

			curl := func(args ...string) string {
				return mac.command("curl", append([]string{"-fsS"}, args...)...).start().exits(0).stdout.String()
			}
			curl("-X", "PUT", tunnel+"/json/new?data:,holder") // It is behind the intruder in both queues.
			mac.eventually("the tabs are those that were allowed", func() bool {
				tabs := curl(tunnel + "/json/list")
				return strings.Contains(tabs, `"url": "data:,holder"`) && strings.Count(tabs, `"url": "data:,intruder"`) == map[string]int{"0": 0, "1": 2}[allowed]
			})
			for port, pid := range mac.listeningPorts() {
				if group, _ := syscall.Getpgid(pid); group == mac.browserProcess(own.DeviceID).PID && port != portOf(own.Address) {
					t.Errorf("the browser also listens on port %s", port)
				}
			}
		})
	}
}

func TestAnADBServerIsForItsOwnOSUser(t *testing.T) {
	t.Parallel()
	for _, allowed := range []bool{false, true} {
		t.Run(fmt.Sprint("others allowed: ", allowed), func(t *testing.T) {
			t.Parallel()
			m, env := newMobileHost(t), "SIMLOCK_ALLOW_OTHER_USERS=0"
			if allowed {
				m.configure("drivers.allowOtherUsers", "true")
				env = "SIMLOCK_ALLOW_OTHER_USERS=1"
			}
			caller := m.serveRemotely().caller(env)
			for where, shell := range map[string]leasedShell{"host": m.shellUnder(api.Android), "caller": caller.shellUnder(api.Android)} {
				request := "host:forward:tcp:0;tcp:1"
				m.intrude(shell.getenv("ANDROID_ADB_SERVER_PORT"), fmt.Sprintf("%04x%s", len(request), request))
				shell.sh("adb forward tcp:0 tcp:2") // It is behind the intruder in the queue.
				m.eventually("the forwards on the "+where+" are those that were allowed", func() bool {
					forwards := strings.Fields(shell.sh("adb forward --list"))
					if !allowed && slices.Contains(forwards, "tcp:1") {
						t.Fatalf("the intruder's forward was made on the %s: %q", where, forwards)
					}
					return slices.Contains(forwards, "tcp:2") && slices.Contains(forwards, "tcp:1") == allowed
				})
				shell.end()
			}
		})
	}
}

// The caller has a network of its own, as on another machine.
func TestACallersServerOnSimlockPortIsForTheDaemonsOSUser(t *testing.T) {
	t.Parallel()
	for _, allowed := range []bool{false, true} {
		t.Run(fmt.Sprint("others allowed: ", allowed), func(t *testing.T) {
			t.Parallel()
			g, worker := startGateways(t, 1)[0], newBrowserHost(t, 1)
			worker.configure("drivers.allowOtherUsers", fmt.Sprint(allowed))
			worker.join(g, "linux", urlsOf(g))
			const serve = `require("http").createServer((request, response) => { console.log(request.url); response.end() })
				.listen(process.env.SIMLOCK_PORT, () => console.log(process.env.SIMLOCK_PORT, "listens"))`
			run := g.command("unshare", "-rn", "sh", "-ec", `ip link set lo up; exec simlock run --platform browser -- node -e "$0"`, serve).start().says("listens")
			port := strings.Fields(run.stdout.String())[0]
			worker.intrude(port, "GET /intruder HTTP/1.0\r\n\r\n")
			worker.command("curl", "-fsS", "127.0.0.1:"+port+"/device").start().exits(0)
			if run.says("/device"); allowed {
				run.says("/intruder")
			}
			run.signal(syscall.SIGTERM).wait()
			must.Equal(t, "the intruder was served", strings.Contains(run.stdout.String(), "/intruder"), allowed)
		})
	}
}
