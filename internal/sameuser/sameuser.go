// Package sameuser keeps a loopback port to the OS user who opened it, as a file's mode does for a Unix socket.
package sameuser

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"time"
)

// DaemonRemedy is for the ports on the machine of a device.
const DaemonRemedy = "to let in every user of the machine, set drivers.allowOtherUsers"

// Only wraps a TCP listener so that it accepts this user's connections alone. Another's gets a refusal that ends with remedy.
// So does one that was closed before it was accepted, since nobody owns that.
func Only(listener net.Listener, refusal Refusal, remedy string) net.Listener {
	return guarded{listener, os.Geteuid(), refusal, remedy}
}

// Refusal words a reason in a port's own protocol, given the start of what was asked.
type Refusal func(asked, why string) string

// Forbidden is the Refusal of HTTP.
func Forbidden(_, why string) string {
	return fmt.Sprintf("HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n", len(why)+1, why)
}

type guarded struct {
	net.Listener
	uid     int
	refusal Refusal
	remedy  string
}

func (g guarded) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		ours, err := owns(g.uid, connection{from: end(conn.RemoteAddr()), to: end(conn.LocalAddr())})
		if ours {
			return conn, nil
		}
		cause := "this port is only for the OS user who runs Simlock"
		if err != nil {
			cause += fmt.Sprintf(", and it cannot see whose connection this is (%v)", err)
		}
		go g.refuse(conn.(*net.TCPConn), cause+"; "+g.remedy)
	}
}

// connection is a socket of this machine, by its own address and its peer's.
type connection struct{ from, to netip.AddrPort }

func end(address net.Addr) netip.AddrPort {
	at := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(at.Addr().Unmap(), at.Port())
}

func (g guarded) refuse(conn *net.TCPConn, why string) {
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	// It waits to be asked, since a client may drop an answer that comes first.
	asked := make([]byte, 64)
	n, _ := conn.Read(asked)
	_, _ = io.WriteString(conn, g.refusal(string(asked[:n]), why))
	_ = conn.CloseWrite()
	_, _ = io.CopyN(io.Discard, conn, 1<<20) // Closing with a request unread would reset the answer away.
}
