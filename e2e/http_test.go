package e2e

import (
	"fmt"
	"net"
	"strconv"
	"testing"

	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
)

func TestHTTPSettingsThatCannotWorkSayWhy(t *testing.T) {
	t.Parallel()
	h := newHost(t, fmt.Sprintf(`{"http": {"enabled": true, "port": %d}}`, daemontest.FreePort(t)))
	h.run("config", "set", "http.host", "0.0.0.0").exits(2, "http.host", "http.allowPlaintext", "Nothing was changed")
	h.run("config", "set", "http.tls.certFile", "/cert.pem").exits(2, "http.tls.keyFile", "together")

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	defer func() { _ = taken.Close() }()
	h.ok("daemon", "start")
	set := h.run("config", "set", "http.port", strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)).exits(0, "keeps its earlier http settings", "in use")
	mustContain(t, set.stdout.String(), "could not apply it")
	h.ok("daemon", "stop")
	h.run("status").exits(1, "DAEMON_STARTUP_FAILED", "http.port")
	h.ok("config", "set", "http.enabled", "false")
}
