package main

import "github.com/simlock/simlock/e2e/standin/droid"

// The ways in which a start is refused. The prefixes differ on purpose: real
// releases have used all of them.
const (
	noKVM logged = "emulator: ERROR: x86_64 emulation currently requires hardware acceleration!\n" +
		"CPU acceleration status: /dev/kvm is not found"
	kvmPermission logged = "ProbeKVM: This user doesn't have permissions to use KVM (/dev/kvm)."
	avdInUse      logged = "ERROR   | Running multiple emulators with the same AVD \n" +
		"ERROR   | is an experimental feature.\n" +
		"ERROR   | Please use -read-only flag to enable this feature."
	noFreePorts    logged = "ERROR   | It seems too many emulator instances are running on this machine. Aborting."
	missingKernel  logged = "ERROR   | This AVD's configuration is missing a kernel file!"
	missingLibrary logged = "Could not open libX11-xcb.so.1, give up"
)

func unknownAVD(name string) logged {
	return logged("ERROR   | Unknown AVD name [" + name + "], use -list-avds to see valid list.")
}

func brokenSystemPath(sdk droid.SDK) logged {
	return logged("PANIC: Broken AVD system path. Check your ANDROID_SDK_ROOT value [" + sdk.Root + "]!")
}

func snapshotLockHeld(a *avd) logged {
	return fatalf("A snapshot operation for '%s' is pending and timeout has expired. Exiting...", a.name)
}

func noSpaceForUserdata(a *avd) logged {
	return fatalf("Not enough space to create userdata partition. Available: 1024.00 MB at %s, need 7372.80 MB.", a.dir)
}

// injectedRefusal returns the refusal of the first start-up fault that is on.
func injectedRefusal(sdk droid.SDK, a *avd) error {
	for _, refusal := range []struct {
		fault droid.Fault
		text  logged
	}{
		{droid.MissingLibrary, missingLibrary},
		{droid.UnknownAVD, unknownAVD(a.name)},
		{droid.BrokenSystemPath, brokenSystemPath(sdk)},
		{droid.MissingKernel, missingKernel},
		{droid.KVMPermission, kvmPermission},
		{droid.NoKVM, noKVM},
		{droid.LowDisk, fatalf("Not enough disk space to run AVD '%s'. Exiting...", a.name)},
		{droid.SnapshotLockHeld, snapshotLockHeld(a)},
		{droid.AVDInUse, avdInUse},
		{droid.NoFreePorts, noFreePorts},
	} {
		if sdk.Hit(refusal.fault) {
			return refusal.text
		}
	}
	return nil
}
