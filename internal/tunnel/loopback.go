package tunnel

import (
	"errors"
	"net"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/sameuser"
)

// loopback is a port that listens on both loopback addresses, since localhost may mean either.
type loopback struct {
	number    int
	listeners []net.Listener
	accepting sync.WaitGroup
}

// listen takes a loopback port: any free one, if number is 0.
func listen(number int) (*loopback, error) {
	// macOS would let us take the loopback traffic of a program that listens on every address.
	if runtime.GOOS == "darwin" && number != 0 {
		if conn, err := dialLoopback(number); err == nil {
			_ = conn.Close()
			return nil, syscall.EADDRINUSE
		}
	}
	v4, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(number))
	if err != nil {
		return nil, err
	}
	p := &loopback{number: v4.Addr().(*net.TCPAddr).Port, listeners: []net.Listener{v4}}
	v6, err := net.Listen("tcp6", "[::1]:"+strconv.Itoa(p.number))
	if err == nil {
		p.listeners = append(p.listeners, v6)
	} else if errors.Is(err, syscall.EADDRINUSE) { // Any other failure is that of a host with no IPv6.
		if p.close(); number == 0 {
			return listen(0)
		}
		return nil, err
	}
	return p, nil
}

func dialLoopback(port int) (conn net.Conn, err error) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		if conn, err = net.DialTimeout("tcp", net.JoinHostPort(host, strconv.Itoa(port)), headerTimeout); err == nil {
			break
		}
	}
	return conn, err
}

// envAllowOtherUsers, set to 1, undoes private.
const envAllowOtherUsers = "SIMLOCK_ALLOW_OTHER_USERS"

// private keeps a port of the caller's to this OS user. It is for those that control a device, and so reach the files of its machine.
func (p *loopback) private(refusal sameuser.Refusal) *loopback {
	if os.Getenv(envAllowOtherUsers) != "1" {
		p.guard(refusal, "to let in every user of the machine, take the lease with "+envAllowOtherUsers+"=1")
	}
	return p
}

func (p *loopback) guard(refusal sameuser.Refusal, remedy string) {
	for i, listener := range p.listeners {
		p.listeners[i] = sameuser.Only(listener, refusal, remedy)
	}
}

// serve handles each connection in the background, and then closes it.
func (p *loopback) serve(handle func(net.Conn)) {
	for _, listener := range p.listeners {
		p.accepting.Go(func() { await.Connections(listener, handle) })
	}
}

// close frees the port. Its connections last as long as their channel.
func (p *loopback) close() {
	for _, listener := range p.listeners {
		_ = listener.Close()
	}
	p.accepting.Wait()
}
