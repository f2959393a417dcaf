package httpapi

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/simlock/simlock/internal/must"
)

func TestOnlyThisMachinesOwnAddressesAreNear(t *testing.T) {
	listening := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.1")})
	for peer, far := range map[string]bool{"127.0.0.1:9": false, "[::1]:9": false, "192.0.2.1:9": false, "192.0.2.2:9": true, "[2001:db8::1]:9": true} {
		r := httptest.NewRequestWithContext(listening, http.MethodGet, "/", nil)
		r.RemoteAddr = peer
		must.Equal(t, peer+" is far", fromAfar(r), far)
		r.Header.Set("Forwarded", "for=unknown")
		must.Equal(t, "a proxy at "+peer+" is far", fromAfar(r), true)
	}
}
