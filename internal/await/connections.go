package await

import (
	"errors"
	"net"
	"time"
)

// Connections handles each in the background, and then closes it. It returns when the listener is closed.
func Connections(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // Most likely out of descriptors, which passes.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			defer func() { _ = conn.Close() }()
			handle(conn)
		}()
	}
}
