package tunnel

import (
	"context"
	"crypto/rand"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/xtaci/smux"
	"golang.org/x/sync/singleflight"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/await"
)

// pace is the least time between a failure and the next attempt, however much needs the device.
const pace = 500 * time.Millisecond

// Channel is the caller's end, for one lease. It dials when something needs the device and there is
// no link, once for each need. Whoever holds the lease decides when to give up, and closes it.
type Channel struct {
	attach  func(context.Context) (net.Conn, error)
	ctx     context.Context
	close   context.CancelFunc
	dialing singleflight.Group
	running sync.WaitGroup

	// These two belong to whoever is dialing.
	session *session
	failed  time.Time

	mu       sync.Mutex
	reverses map[string]int // the caller's port, by key
}

// NewChannel dials nothing yet.
func NewChannel(attach func(context.Context) (net.Conn, error)) *Channel {
	c := &Channel{attach: attach, reverses: map[string]int{}}
	c.ctx, c.close = context.WithCancel(context.Background())
	return c
}

// Close ends every connection, port and process of the channel.
func (c *Channel) Close() {
	c.mu.Lock()
	c.close()
	c.mu.Unlock()
	c.running.Wait()
}

// background runs work, which must end soon after c.ctx does. Close waits for it.
func (c *Channel) background(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		go work()
	} else {
		c.running.Go(work)
	}
}

func (c *Channel) connect() (any, error) {
	if c.session != nil && c.session.ctx.Err() == nil {
		return c.session, nil
	}
	if !await.Pause(c.ctx, pace-time.Since(c.failed)) {
		return nil, lost(net.ErrClosed)
	}
	conn, err := c.attach(c.ctx)
	if err != nil {
		c.failed = time.Now()
		return nil, err
	}
	s := newSession(c.ctx, conn, smux.Client)
	c.background(func() { s.serve(c.incoming) })
	c.session = s
	return s, nil
}

func (c *Channel) open(ctx context.Context, h header) (*stream, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case dialed := <-c.dialing.DoChan("", c.connect):
		if dialed.Err != nil {
			return nil, dialed.Err
		}
		return dialed.Val.(*session).open(ctx, h)
	}
}

// Forward leads a loopback port of this machine to a port of the device, until the channel is closed.
// With a callerPort of 0 it takes any, and it returns the one that it took. failed, which may be nil,
// hears why a connection could not be made.
func (c *Channel) Forward(devicePort, callerPort int, failed func(error)) (int, error) {
	if err := checkPort(devicePort); err != nil {
		return 0, err
	}
	port, err := listen(callerPort)
	if err != nil {
		return 0, Refusal("port %d is not free on this machine (%v); choose another, or 0 for any", callerPort, err)
	}
	c.forward(port, strconv.Itoa(devicePort), failed)
	return port.number, nil
}

func (c *Channel) forward(port *loopback, service string, failed func(error)) {
	c.serve(port, func(conn net.Conn) {
		if st, err := c.open(c.ctx, header{Op: opDial, Service: service}); err == nil {
			st.join(conn)
		} else if failed != nil {
			failed(err)
		}
	})
}

// serve handles a port's connections until the channel is closed.
func (c *Channel) serve(port *loopback, handle func(net.Conn)) {
	port.serve(handle)
	c.background(func() {
		<-c.ctx.Done()
		port.close()
	})
}

// Reverse leads a port of the device to one of this machine, until the channel is closed.
// It returns once the device can connect, and ctx bounds only that wait.
func (c *Channel) Reverse(ctx context.Context, devicePort, callerPort int) error {
	if err := checkPort(callerPort); err != nil {
		return err
	}
	return c.reverse(ctx, header{Op: opListen, Port: devicePort}, callerPort, false)
}

// reverse, if patient, takes a failure to reach the device for a loss that came a moment later.
func (c *Channel) reverse(ctx context.Context, h header, callerPort int, patient bool) error {
	h.Key = rand.Text()
	c.mu.Lock()
	c.reverses[h.Key] = callerPort
	c.mu.Unlock()
	withdraw := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.reverses, h.Key)
	}
	wasFree := h.Port == callerPort && free(callerPort)
	st, err := c.open(ctx, h)
	if err != nil && (!patient || api.CodeOf(err) == api.TunnelRefused) {
		withdraw()
		return err
	}
	// If the far end has taken our port, it is on our network and needs no tunnel.
	if err == nil && wasFree && !free(callerPort) {
		withdraw()
		_ = st.CloseWrite()
		_, _, _ = readFrame(st) // It returns once the port is free again.
		return st.Close()
	}
	c.background(func() {
		for {
			if st != nil {
				_, _, _ = readFrame(st) // It returns when the listener is lost.
				_ = st.Close()
			}
			if !await.Pause(c.ctx, pace) {
				return
			}
			st, _ = c.open(c.ctx, h)
		}
	})
	return nil
}

func free(number int) bool {
	port, err := listen(number)
	if err == nil {
		port.close()
	}
	return err == nil
}

// incoming connects only to a port that this end has offered.
func (c *Channel) incoming(st *stream, h header) {
	c.mu.Lock()
	port, offered := c.reverses[h.Key]
	c.mu.Unlock()
	if h.Op != opIncoming || !offered {
		_ = st.answer(Refusal("the caller has no such tunnel"))
		return
	}
	conn, err := dialLoopback(port)
	if err != nil {
		_ = st.answer(Refusal("nothing listens on the caller's port %d", port))
		return
	}
	_ = st.answer(nil) // A broken stream ends the join.
	st.join(conn)
}
