package browser

import (
	"context"
	"net"
	"strings"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/tunnel"
)

func (b *browsers) Dial(ctx context.Context, d api.Device, service string) (net.Conn, error) {
	process, err := b.process(d)
	if err != nil {
		return nil, err
	}
	// It was started with that port, and keeps it for as long as it lives.
	if alive, _ := process.Alive(); alive && service == tunnel.DevTools {
		return new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(d.Address, "http://"))
	}
	return process.DialOwn(ctx, service)
}
