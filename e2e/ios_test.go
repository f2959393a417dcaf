package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/e2e/standin/apple"
	"github.com/simlock/simlock/e2e/standin/droid"
	"github.com/simlock/simlock/internal/driver/drivertest"
)

const demoBundleID = "com.example.demo"

func (m *mobileHost) demoApp() string { return m.writeApp("Demo.app", demoBundleID) }

func (h *host) writeApp(name, bundleID string) string {
	return filepath.Dir(h.write(name+"/Info.plist",
		`<plist version="1.0"><dict><key>CFBundleIdentifier</key><string>`+bundleID+`</string></dict></plist>`))
}

func TestIOSShimsShowAndTouchOnlyTheLeasedSimulator(t *testing.T) {
	t.Parallel()
	m := newMobileHost(t)
	mine, theirs := m.shellUnder(api.IOS), m.shellUnder(api.IOS)
	others := []apple.Device{m.mac.Device(theirs.address), m.mac.Device(m.spare(api.IOS).Address)}

	for _, listing := range []string{"xcrun simctl list", "xcrun simctl list -j devices", "simlock simctl list devices booted", "xcodebuild -scheme App -showdestinations"} {
		m.mentions(mine.sh(listing), mine.address, "!"+others[0].UDID, "!"+others[1].UDID)
	}
	m.mentions(mine.sh("xcrun simctl install booted "+m.demoApp()+"; xcrun simctl listapps booted"), demoBundleID)
	mine.sh("xcodebuild test -scheme App; xcodebuild test -scheme App -destination 'platform=iOS Simulator,name=iPhone 17'")
	if !droid.Exists(filepath.Join(m.mac.Device(mine.address).DataPath, apple.TestTrace)) {
		t.Error("the tests did not run on the leased simulator")
	}
	for _, refused := range []string{
		"shutdown all", "erase all", "delete all", "delete booted", "create Extra 'iPhone 17'", "clone booted Extra", "runtime delete all",
		"--set /tmp list", "shutdown " + others[0].UDID, "install " + others[1].UDID + " Demo.app",
	} {
		mine.try("xcrun simctl "+refused).exits(2, "USAGE")
		mine.try("simlock simctl "+refused).exits(2, "USAGE")
	}
	mine.try("xcodebuild test -scheme App -destination id="+others[0].UDID).exits(2, "not the leased simulator")

	mine.end()
	mine.try("xcrun simctl shutdown booted").exits(1, "UNKNOWN_LEASE")
	for _, other := range others {
		if now := m.mac.Device(other.UDID); now.PID != other.PID || droid.Exists(filepath.Join(now.DataPath, apple.TestTrace)) {
			t.Errorf("%+v was stopped or tested on", now)
		}
		m.mentions(m.mac.Simctl("listapps", other.UDID), "!"+demoBundleID)
	}
	if next := m.lease(api.IOS); next.Device.Address != others[1].UDID {
		t.Errorf("the next lease got %s, not the spare", next.Device.Address)
	}
	if strays := m.mac.Strays(); len(strays) > 0 {
		t.Errorf("clones wrote outside themselves: %q", strays)
	}
	theirs.end()
}

func TestIOSPrivateSetKeepsLeasesOutOfXcodesOwn(t *testing.T) {
	t.Parallel()
	m := newMobileHost(t)
	m.ok("config", "set", "drivers.ios.deviceSet", "simlock")
	shell := m.shellUnder(api.IOS)
	m.mentions(m.mac.Simctl("list", "devices"), "!Simlock")
	m.mac.Simctl("shutdown", "all")
	m.mentions(shell.sh("xcrun simctl install booted "+m.demoApp()+`; xcrun simctl --set "$SIMLOCK_IOS_DEVICE_SET" listapps booted`), demoBundleID)
	shell.end()
	m.awaitNoLeftovers()
}

func TestIOSSpareThatWasTouchedIsReplaced(t *testing.T) {
	t.Parallel()
	m := newMobileHost(t)
	for name, touch := range map[string]func(udid string){
		"installed into": func(udid string) { m.mac.Simctl("install", udid, m.demoApp()) },
		"stopped":        func(udid string) { m.mac.Simctl("shutdown", udid) },
		"erased": func(udid string) {
			m.mac.Simctl("shutdown", udid)
			m.mac.Run("xcrun", "simctl", "erase", udid) // The daemon may have deleted it by now.
		},
	} {
		spare := m.spare(api.IOS)
		touch(spare.Address)
		if m.useOnce(api.IOS).Device.ID == spare.ID {
			t.Errorf("a spare that was %s was granted", name)
		}
		m.awaitNoLeftovers()
	}
}

func TestIOSCrashIsMendedAndAnEraseEndsTheLease(t *testing.T) {
	t.Parallel()
	m := newMobileHost(t)
	shell := m.shellUnder(api.IOS)
	shell.sh("xcrun simctl install booted " + m.demoApp())
	m.mac.Crash(shell.address)
	shell.runner.says(api.PushDeviceRecovered)
	shell.sh("xcrun simctl shutdown booted")
	m.eventually("it is booted again", func() bool { return len(m.events("device.recovered")) == 2 })
	m.mentions(shell.sh("xcrun simctl listapps booted"), demoBundleID)

	m.mac.Fail(apple.ForeignErase, 1)
	m.mac.Run("xcrun", "simctl", "listapps", shell.address)
	shell.runner.exits(api.ExitLeaseLost, api.ReasonDeviceLost)
	m.awaitNoLeftovers()
}

func TestIOSSlimModeIsReportedAsItTurnedOut(t *testing.T) {
	t.Parallel()
	m := newMobileHost(t)
	expect := func(profile string, flags ...string) api.Grant {
		t.Helper()
		grant := m.lease(api.IOS, flags...)
		off := m.mac.Device(grant.Device.Address).Disabled
		if grant.Device.FeatureProfile != profile || slices.Contains(off, "com.apple.chronod") != (profile == api.ProfileReduced) {
			t.Errorf("%q gave %+v with %d services off, want %s", flags, grant.Device, len(off), profile)
		}
		return grant
	}
	expect(api.ProfileFull)
	expect(api.ProfileReduced, "--mode", "slim")
	m.ok("config", "set", "ios.defaultMode", "slim")
	expect(api.ProfileReduced)
	expect(api.ProfileFull, "--full")
	m.mac.Fail(apple.OverridesIgnored, 1)
	m.mentions(fmt.Sprint(expect(api.ProfileFull).Notices), "came up full")
	expect(api.ProfileFull, "--os", "18.3")
	m.mentions(m.run("doctor").stdout.String(), "slim-runtime-unsupported")
}

func TestIOSFallsBackToAFirstBootAndSaysSo(t *testing.T) {
	t.Parallel()
	m := newMobileHost(t)
	m.mac.Fail(apple.CloneFails, apple.Always)
	m.run("run", "--platform", api.IOS, "--", "xcrun", "simctl", "listapps", "booted").exits(0, "without a template")
	m.awaitNoLeftovers()
}

func TestIOSDownloadEndsWithAKilledDaemon(t *testing.T) {
	t.Parallel()
	m := newMobileHost(t)
	m.mac.FailFor(apple.SlowDownload, 1, time.Hour)
	request := m.start("lease", "--detach", "--platform", api.IOS, "--os", "26.2", "--allow-download")
	m.eventually("the download stalls", func() bool { return !droid.Exists(filepath.Join(m.mac.Root(), "faults", string(apple.SlowDownload))) })
	m.killDaemon(syscall.SIGKILL)
	request.wait()
	m.eventually("xcodebuild has ended", func() bool { return len(drivertest.Processes(m, m.mac.Root())) == 0 })
}
