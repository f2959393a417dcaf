package tunnel

import (
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/home"
	"github.com/simlock/simlock/internal/must"
)

func TestTwoDaemonsLeasesOfOneIdKeepTheirOwnPorts(t *testing.T) {
	t.Setenv(home.Variable, t.TempDir())
	at := func(address string) api.Grant {
		return api.Grant{Granted: api.Granted{Lease: api.Lease{ID: "lse_1"}, Device: api.GrantedDevice{Address: address}}}
	}
	must.Succeed(t, Record("https://mac.invalid", at("the Mac's")))
	must.Succeed(t, Record("https://a.invalid,https://b.invalid", at("the fleet's")))
	for urls, want := range map[string]string{
		"https://mac.invalid/":                 "the Mac's",
		"https://c.invalid, https://b.invalid": "the fleet's",
		"https://other.invalid":                "",
		"":                                     "",
	} {
		found, _ := AsOpened(urls, at(""))
		must.Equal(t, "the port for "+urls, found.Device.Address, want)
	}
}
