package proc

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simlock/simlock/internal/must"
)

func TestAPortIsAwaitedForASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must.Succeed(t, err)
		port := listener.Addr().(*net.TCPAddr).Port
		time.AfterFunc(1500*time.Millisecond, func() { _ = listener.Close() })
		must.Equal(t, "free in the first second", PortComesFree(t.Context(), port), false)
		must.Equal(t, "free in the next", PortComesFree(t.Context(), port), true)
	})
}
