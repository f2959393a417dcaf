package proc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/simlock/simlock/internal/await"
)

// DialOwn connects to a port of this host only if r or one of its descendants listens on it.
func (r Ref) DialOwn(ctx context.Context, port string) (net.Conn, error) {
	if alive, err := r.Alive(); err != nil {
		return nil, err
	} else if !alive {
		return nil, fmt.Errorf("the device is not running; try again once it has recovered")
	}
	tree := map[int]bool{}
	for _, member := range withDescendants([]Ref{r}) {
		tree[member.PID] = true
	}
	open, err := tcpSockets(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot see who listens on port %s: %w", port, err)
	}
	host, stranger := "", false
	for _, socket := range open {
		if socket.Status != "LISTEN" || strconv.Itoa(int(socket.Laddr.Port)) != port {
			continue
		}
		// Beside one of ours on every address, a stranger on loopback would get the connection.
		stranger = stranger || !tree[int(socket.Pid)]
		if host = socket.Laddr.IP; host == "*" || net.ParseIP(host).IsUnspecified() {
			host = "localhost"
		}
	}
	if host == "" || stranger {
		return nil, fmt.Errorf("no process of the device listens on port %.16s, and a tunnel leads to no other port of its machine; start what listens there first", port)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, port))
}

// PortsFree reports whether nothing listens on count ports from first, on either loopback address.
func PortsFree(first, count int) bool {
	for port := first; port < first+count; port++ {
		for _, host := range []string{"127.0.0.1", "::1"} {
			listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
			if err == nil {
				_ = listener.Close()
			} else if host != "::1" || errors.Is(err, syscall.EADDRINUSE) { // A host may lack IPv6.
				return false
			}
		}
		if runtime.GOOS == "darwin" && answers(port) {
			return false
		}
	}
	return true
}

// PortComesFree is PortsFree for a port whose process was on its way out. Nothing tells whose that is
// once it has given up its folder, and the kernel closes its sockets later still.
func PortComesFree(ctx context.Context, port int) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return await.Eventually(ctx, func() bool { return PortsFree(port, 1) })
}

// answers finds a program that listens on every address. macOS would let us take its loopback
// traffic, and listening on every address ourselves would raise a firewall prompt.
func answers(port int) bool {
	conn, err := net.DialTimeout("tcp4", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)), time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
