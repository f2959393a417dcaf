package httpapi_test

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/must"
)

func TestACallerOnAnotherMachineGetsNoAddressOfADevice(t *testing.T) {
	s := start(t)
	u, proxied := s.user(api.TokenAgent), []string{"X-Forwarded-For", "192.0.2.7"}
	request := u.ask(`{"platform": "browser", "count": 2}`)
	lease := "/v1/leases/" + u.await(request, "granted").at("request.lease.id")
	device, w := u.get(lease).at("lease.deviceId"), u.upgrade(proxied...)
	w.call(hello)
	s.daemon.Browser.Crash(device)
	for frame := (api.Frame{}); frame.Push != api.PushDeviceRecovered; {
		var err error
		frame, err = w.next()
		must.Succeed(t, err)
		must.Equal(t, "an address is in "+string(frame.Payload), strings.Contains(string(frame.Payload), "address-"), false)
	}
	u.follow(lease+"/events", "Last-Event-ID", "0", proxied[0], proxied[1]).reaches("device_recovered").has("address", "")

	for _, route := range []string{request, lease, "/v1/leases"} {
		far, near := u.do("GET", route, "", proxied...).is(200).text, u.get(route).is(200).text // The first must leave the daemon's records alone.
		if strings.Contains(far, "address-") || !strings.Contains(near, "address-"+device) {
			t.Errorf("%s gave %s from afar, and %s here", route, far, near)
		}
	}
	call := func(op string) api.Frame {
		return w.call(fmt.Sprintf(`{"id": 2, "type": %q, "payload": {"leaseId": %q}}`, op, path.Base(lease)))
	}
	var grant api.Grant
	must.Succeed(t, json.Unmarshal(call(api.OpLeaseGet.Name).Payload, &grant))
	must.Equal(t, "the device and its address", [2]string{grant.Device.ID, grant.Device.Address}, [2]string{device, ""})
	must.Equal(t, "a passthrough", call(api.OpPassthrough.Name).Error.Code, api.PassthroughRefused)
}
