package tunnel

import (
	"context"
	"io"
	"net"

	"github.com/simlock/simlock/internal/sameuser"
)

// maxListeners is for each lease.
const maxListeners = 64

type listenerID struct{ lease, key string }

type listener struct {
	stop    context.CancelFunc
	stopped chan struct{}
}

// listen passes the device's connections to a port back to the caller, for as long as st is open.
func (s *Server) listen(st *stream, leaseID string, device Device, h header) error {
	if err := checkPort(h.Port); err != nil {
		return err
	}
	leave, err := s.enter(listenerID{leaseID, h.Key}, st.stop)
	if err != nil {
		return err
	}
	defer leave()
	reverse, err := device.Reverser(st.ctx)
	if err != nil {
		return err
	}
	hostPort := 0
	if reverse == nil || h.Host {
		hostPort, reverse = h.Port, func(ctx context.Context, _, _ int, ready func()) error {
			ready()
			<-ctx.Done()
			return nil
		}
	}
	port, err := listen(hostPort)
	if err != nil {
		return Refusal("port %d is not free on the device's machine, whose network the device shares (%v); choose another, such as $SIMLOCK_PORT", h.Port, err)
	}
	defer port.close()
	// Nobody asked for this one. Those that were asked for stay open, since a guard drops a client that writes and leaves at once.
	if h.Host && !s.AllowOtherUsers {
		port.guard(sameuser.Forbidden, sameuser.DaemonRemedy)
	}
	port.serve(func(conn net.Conn) {
		if incoming, err := st.session.open(st.ctx, header{Op: opIncoming, Key: h.Key}); err == nil {
			incoming.join(conn)
		}
	})
	go func() {
		_, _ = io.Copy(io.Discard, st)
		st.stop()
	}()
	if err := reverse(st.ctx, h.Port, port.number, func() { _ = st.answer(nil) }); err != nil {
		return Refusal("the device cannot listen on port %d: %v", h.Port, err)
	}
	return nil
}

// enter lists a listener, and first stops the one that it replaces.
func (s *Server) enter(id listenerID, stop context.CancelFunc) (leave func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for old := s.listeners[id]; old != nil; old = s.listeners[id] {
		s.mu.Unlock()
		old.stop()
		<-old.stopped
		s.mu.Lock()
	}
	others := 0
	for other := range s.listeners {
		if other.lease == id.lease {
			others++
		}
	}
	if others >= maxListeners {
		return nil, Refusal("the lease has reached the limit of %d reverse tunnels; stop one", maxListeners)
	}
	if s.listeners == nil {
		s.listeners = map[listenerID]*listener{}
	}
	entry := &listener{stop, make(chan struct{})}
	s.listeners[id] = entry
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners, id)
		close(entry.stopped)
	}, nil
}
