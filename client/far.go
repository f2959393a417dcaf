package client

import (
	"encoding/json"

	"github.com/simlock/simlock/api"
)

// Far reports whether the daemon's devices are on another machine. Its grants, leases and notices then
// come without that machine's addresses, which here could be those of somebody else's device.
// Bring makes ones that work. The daemon drops them too, but cannot see through a forwarded port.
func (c *Conn) Far() bool { return c.remote != nil || c.Welcome.Gateway }

// withoutAddress is tunnel.DropAddresses for the push that says where a device has come back.
func withoutAddress(payload json.RawMessage) json.RawMessage {
	var push api.LeasePush
	_ = json.Unmarshal(payload, &push) // Unreadable, it is about nobody's lease.
	push.Address = ""
	payload, _ = json.Marshal(push) // Our own types always encode.
	return payload
}
