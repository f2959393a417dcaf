package tunnel

import (
	"slices"

	"github.com/simlock/simlock/api"
)

// Unreached is a grant without what only its device's machine could use. Its variables are made here,
// since one of another machine's choosing, such as BASH_ENV, would run that machine's code on this one.
func Unreached(g api.Granted) api.Granted {
	platform := g.Device.Spec.Platform
	g.Environment, g.Shell = map[string]string{api.EnvLeaseID: g.Lease.ID, api.EnvPlatform: platform}, api.ShellFor(platform)
	switch platform {
	case api.IOS: // A UDID means the same anywhere.
		g.Environment[api.EnvDeviceAddress], g.Environment["SIMLOCK_DEVICE_UDID"] = g.Device.Address, g.Device.DriverDeviceID
		return g
	case api.Android:
		g.Environment["ANDROID_SERIAL"] = "simlock-no-tunnel" // Or adb would act on a device of the user's.
	}
	g.Device.Address, g.Lease.Address = "", ""
	return g
}

// DropAddresses takes from a far daemon's answer all that leads to a device only on its own machine.
// What the answer points to may be shared, so that is copied first.
func DropAddresses(answer any) {
	switch answer := answer.(type) {
	case *api.Grant:
		DropAddresses(&answer.Granted)
		dropFromEach(&answer.More)
	case *api.Granted:
		port := answer.Environment[api.EnvPort]
		if *answer = Unreached(*answer); port != "" { // Bring tries to keep this number.
			answer.Environment[api.EnvPort] = port
		}
	case *api.Request:
		if answer.Grant != nil {
			answer.Grant = new(*answer.Grant)
			DropAddresses(answer.Grant)
		}
	case *api.Renewed:
		DropAddresses(&answer.Lease)
		dropFromEach(&answer.Notices)
	case *api.LeasesOutput:
		dropFromEach(&answer.Leases)
	case *api.Lease:
		if answer.Platform != api.IOS { // A UDID means the same anywhere.
			answer.Address = ""
		}
	case *api.NoticesOutput:
		dropFromEach(&answer.Notices)
	case *api.Notice:
		answer.Address = ""
	}
}

func dropFromEach[T any](parts *[]T) {
	*parts = slices.Clone(*parts)
	for i := range *parts {
		DropAddresses(&(*parts)[i])
	}
}

// NoPassthrough refuses a far caller the command line of a tool.
func NoPassthrough() error {
	return api.Errorf(api.PassthroughRefused, "the device is on another machine, and its command line would reach another one here; "+
		"use `simlock adb` or `simlock simctl`, or in Go client.Bring or a Channel's Simctl")
}
