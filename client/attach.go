package client

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/url"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/home"
	"github.com/simlock/simlock/internal/tunnel"
)

// Attach shakes hands over a stream, which it then owns, and turns it into the channel of a
// lease's device traffic. ctx bounds only the wait.
func Attach(ctx context.Context, stream net.Conn, principal, credential, leaseID string) (net.Conn, error) {
	ctx, cancel := withinHandshake(ctx)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = stream.Close() })
	err := exchange(stream, api.OpHello.Name, newHello(principal, credential))
	if err == nil {
		err = exchange(stream, api.OpAttach.Name, api.LeaseID{LeaseID: leaseID})
	}
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = stream.Close()
		return nil, err
	}
	return stream, nil
}

// exchange makes one call. It reads a byte at a time, so that it takes nothing that follows the answer.
func exchange(stream net.Conn, name string, in any) error {
	payload, _ := json.Marshal(in) // Our own types always encode.
	err := json.NewEncoder(stream).Encode(api.Frame{ID: json.RawMessage("1"), Type: name, Payload: payload})
	var line []byte
	for next := make([]byte, 1); err == nil && len(line) < api.MaxFrameBytes; {
		var n int
		n, err = stream.Read(next)
		if line = append(line, next[:n]...); n == 0 || next[0] != '\n' {
			continue
		}
		var frame api.Frame
		if json.Unmarshal(line, &frame) == nil && frame.Error != nil {
			return frame.Error
		} else if frame.OK != nil {
			return nil
		}
		line = line[:0] // A push.
	}
	return api.Errorf(api.DaemonConnectionLost, "the daemon did not answer %s; leases stand, and `simlock status` shows them", name)
}

// Channel reaches a leased device from another machine: it forwards ports, reverses them and runs simctl.
type Channel = tunnel.Channel

// Command is what Channel.Simctl runs.
type Command = tunnel.Command

// NewChannel returns a channel to a lease of a Local or a *Remote. It dials whenever it is needed and
// has no link, until it is closed, but never again with a token that was refused.
func NewChannel(daemon Endpoint, leaseID string) *Channel {
	var refusedAccess Access // A channel makes one dial at a time.
	var refusal error
	return tunnel.NewChannel(func(ctx context.Context) (net.Conn, error) {
		switch daemon := daemon.(type) {
		case *Remote:
			access, _ := daemon.access() // Stream reports a failure.
			if refusal != nil && access == refusedAccess {
				return nil, refusal
			}
			stream, err := daemon.Stream(ctx, "/v1/leases/"+url.PathEscape(leaseID)+"/tunnel")
			if refused(err) {
				refusedAccess, refusal = access, err
			}
			return stream, err
		case Local:
			return daemon.attach(ctx, leaseID)
		}
		return nil, api.Errorf(api.BadRequest, "a %T has no channels; pass a Local or a *Remote", daemon)
	})
}

// attach does without the admin role if that is refused, as Dial does.
func (l Local) attach(ctx context.Context, leaseID string) (net.Conn, error) {
	h, err := home.Find(l.Home)
	if err != nil {
		return nil, err
	}
	l.Notice = nil // Dial has said it all.
	stream, err := dialSocket(ctx, h)
	if err != nil {
		return nil, err
	}
	channel, err := Attach(ctx, stream, cmp.Or(l.Principal, Identity()), l.credential(h), leaseID)
	if l.Admin && api.CodeOf(err) == api.AdminAuthenticationFailed {
		l.Admin = false
		return l.attach(ctx, leaseID)
	}
	return channel, err
}
