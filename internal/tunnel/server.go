package tunnel

import (
	"context"
	"net"
	"sync"

	"github.com/xtaci/smux"

	"github.com/simlock/simlock/api"
)

// Device is a leased device, as its own machine reaches it.
type Device interface {
	// Dial connects to one of its services, and to nothing else.
	Dial(ctx context.Context, service string) (net.Conn, error)
	// Reverser is nil for a device that shares its machine's network.
	Reverser(ctx context.Context) (Reverser, error)
	// Simctl confines a call to it, or refuses.
	Simctl(ctx context.Context, args []string) (api.Command, error)
	// Folder is a place with room for bytes, which goes when the lease ends.
	Folder(ctx context.Context, bytes int64) (string, error)
}

// Reverser leads a port of a device to one of its machine, until ctx ends or the device restarts.
type Reverser func(ctx context.Context, devicePort, hostPort int, ready func()) error

// Server is the device's end of every channel. Its zero value works.
type Server struct {
	// AllowOtherUsers lets them reach a caller's SIMLOCK_PORT.
	AllowOtherUsers bool

	mu        sync.Mutex
	listeners map[listenerID]*listener
	uploaded  map[string]int64 // by lease
}

// Serve carries a device's traffic until ctx or conn ends. All that it started has then ended too.
func (s *Server) Serve(ctx context.Context, conn net.Conn, leaseID string, device Device) {
	newSession(ctx, conn, smux.Server).serve(func(st *stream, h header) {
		var err error
		switch h.Op {
		case opDial:
			err = dial(st, device, h.Service)
		case opListen:
			err = s.listen(st, leaseID, device, h)
		case opSimctl:
			err = s.simctl(st, leaseID, device, h)
		default:
			err = api.Errorf(api.UnknownRequest, "the device's machine does not know %.64q; upgrade Simlock there", h.Op)
		}
		if err != nil {
			_ = st.answer(err)
		}
	})
}

func dial(st *stream, device Device, service string) error {
	ctx, cancel := context.WithTimeout(st.ctx, headerTimeout)
	defer cancel()
	conn, err := device.Dial(ctx, service)
	if err == nil {
		_ = st.answer(nil) // A broken stream ends the join.
		st.join(conn)
	}
	return err
}
