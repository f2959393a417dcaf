package sameuser

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/simlock/simlock/internal/must"
)

func listen(t *testing.T, address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	must.Succeed(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func dial(t *testing.T, listener net.Listener) net.Conn {
	conn, err := net.Dial("tcp", listener.Addr().String())
	must.Succeed(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// dialMapped connects to an IPv4 address from an IPv6 socket, as Java does.
func dialMapped(t *testing.T, listener net.Listener) {
	fd, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM, 0)
	must.Succeed(t, err)
	t.Cleanup(func() { _ = syscall.Close(fd) })
	to := end(listener.Addr())
	must.Succeed(t, syscall.Connect(fd, &syscall.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}))
}

// eachKindOfConnection gives check the caller's end of one, as its listener sees it.
func eachKindOfConnection(t *testing.T, check func(t *testing.T, c connection)) {
	for name, address := range map[string]string{"IPv4": "127.0.0.1:0", "IPv6": "[::1]:0", "mapped": "127.0.0.1:0", "half closed": "127.0.0.1:0"} {
		t.Run(name, func(t *testing.T) {
			listener := listen(t, address)
			if name == "mapped" {
				dialMapped(t, listener)
			} else if conn := dial(t, listener); name == "half closed" {
				must.Succeed(t, conn.(*net.TCPConn).CloseWrite())
			}
			conn, err := listener.Accept()
			must.Succeed(t, err)
			defer func() { _ = conn.Close() }()
			check(t, connection{end(conn.RemoteAddr()), end(conn.LocalAddr())})
		})
	}
}

func TestOurOwnConnectionsAreKnown(t *testing.T) {
	eachKindOfConnection(t, func(t *testing.T, c connection) {
		ours, err := owns(os.Geteuid(), c)
		must.Succeed(t, err)
		must.Equal(t, "ours", ours, true)
	})
}

// Linux says that root owns a socket that has been closed, while its request is still there to be read.
func TestAConnectionThatWasClosedAtOnceIsNobodys(t *testing.T) {
	listener := Only(listen(t, "127.0.0.1:0"), Forbidden, "")
	must.Succeed(t, dial(t, listener).Close())
	open := dial(t, listener)
	accepted, err := listener.Accept()
	must.Succeed(t, err)
	defer func() { _ = accepted.Close() }()
	must.Equal(t, "the first accepted", accepted.RemoteAddr().String(), open.LocalAddr().String())
}

func TestAnotherUserIsToldWhyNot(t *testing.T) {
	listener, dialer := guarded{listen(t, "127.0.0.1:0"), os.Geteuid() + 1, Forbidden, "ask its owner"}, net.Dialer{}
	if os.Geteuid() == 0 { // Root is let in, but can give a socket away.
		dialer.ControlContext = func(_ context.Context, _, _ string, raw syscall.RawConn) error {
			return raw.Control(func(fd uintptr) { must.Succeed(t, syscall.Fchown(int(fd), 65534, 65534)) })
		}
	}
	go func() { _ = http.Serve(listener, http.NotFoundHandler()) }()
	response, err := (&http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}).Get("http://" + listener.Addr().String())
	must.Succeed(t, err)
	defer func() { _ = response.Body.Close() }()
	if why, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusForbidden || !strings.HasSuffix(string(why), "runs Simlock; ask its owner\n") {
		t.Errorf("%s: %s", response.Status, why)
	}
}
