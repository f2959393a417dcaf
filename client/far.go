package client

import (
	"encoding/json"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/tunnel"
)

// Far reports whether the daemon's devices are on another machine. Its grants, leases and notices then
// come without that machine's addresses, which here could be those of somebody else's device.
// Bring makes ones that work.
func (c *Conn) Far() bool { return c.remote != nil || c.Welcome.Gateway }

// dropAddresses takes from a far daemon's answer all that leads to a device only on its own machine.
func dropAddresses(answer any) {
	switch answer := answer.(type) {
	case *api.Grant:
		dropAddresses(&answer.Granted)
		dropFromEach(answer.More)
	case *api.Granted:
		port := answer.Environment[api.EnvPort]
		if *answer = tunnel.Unreached(*answer); port != "" { // Bring tries to keep this number.
			answer.Environment[api.EnvPort] = port
		}
	case *api.Request:
		if answer.Grant != nil {
			dropAddresses(answer.Grant)
		}
	case *api.Renewed:
		dropAddresses(&answer.Lease)
		dropFromEach(answer.Notices)
	case *api.LeasesOutput:
		dropFromEach(answer.Leases)
	case *api.Lease:
		if answer.Platform != api.IOS { // A UDID means the same anywhere.
			answer.Address = ""
		}
	case *api.NoticesOutput:
		dropFromEach(answer.Notices)
	case *api.Notice:
		answer.Address = ""
	}
}

func dropFromEach[T any](parts []T) {
	for i := range parts {
		dropAddresses(&parts[i])
	}
}

// withoutAddress is dropAddresses for the push that says where a device has come back.
func withoutAddress(payload json.RawMessage) json.RawMessage {
	var push api.LeasePush
	_ = json.Unmarshal(payload, &push) // Unreadable, it is about nobody's lease.
	push.Address = ""
	payload, _ = json.Marshal(push) // Our own types always encode.
	return payload
}
