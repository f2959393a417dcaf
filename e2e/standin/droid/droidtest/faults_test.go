package droidtest_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/simlock/simlock/e2e/standin/droid"
)

func TestRefusedStarts(t *testing.T) {
	l := newLab(t)
	a := l.phone()
	refusals := map[droid.Fault]string{
		droid.NoKVM:                 "requires hardware acceleration",
		droid.KVMPermission:         "doesn't have permissions to use KVM",
		droid.NoSpaceForUserdata:    "Not enough space to create userdata partition",
		droid.LowDisk:               "Not enough disk space to run AVD",
		droid.AVDInUse:              "Running multiple emulators with the same AVD",
		droid.SnapshotLockHeld:      "is pending and timeout has expired",
		droid.NoFreePorts:           "too many emulator instances",
		droid.UnknownAVD:            "Unknown AVD name",
		droid.MissingKernel:         "missing a kernel file",
		droid.BrokenSystemPath:      "Broken AVD system path",
		droid.MissingLibrary:        "Could not open libX11-xcb.so.1",
		droid.RejectCrashReportMode: "unknown option: -crash-report-mode",
	}
	for fault, text := range refusals {
		l.Fail(fault, 1)
		l.start(a, "-crash-report-mode", "never").refusedWith(text)
	}
	l.boot(a, "-crash-report-mode", "never") // Every fault is used up, and no lock is left.
	if got, want := len(l.Boots()), len(refusals)+1; got != want {
		t.Errorf("recorded %d boots, want %d", got, want)
	}
}

func TestCrashLeavesLocks(t *testing.T) {
	l := newLab(t)
	a := l.phone()
	l.Fail(droid.CrashDuringBoot, 1)
	l.start(a).refusedWith("")
	l.start(a).refusedWith("Running multiple emulators")
}

func TestBootsThatNeverFinish(t *testing.T) {
	l := newLab(t)
	l.Fail(droid.Unauthorized, 1)
	l.start(l.phone()).await("unauthorized", "get-state")
	l.Fail(droid.StaysOffline, 1)
	l.start(l.phone()).await("offline", "get-state")

	stuck := l.start(l.createAVD("google_apis", "android-0"))
	stuck.await("running", "shell", "getprop init.svc.bootanim")
	l.boot(l.phone()) // Long enough for the other to have booted, if it could.
	stuck.await("Can't find service: package", "shell", "pm path android")
}

func TestGuestVanishesMidShell(t *testing.T) {
	l := newLab(t)
	e := l.boot(l.phone())
	l.Fail(droid.VanishMidShell, 1)
	if output, _ := e.try("shell", "echo done"); strings.Contains(output, "done") {
		t.Errorf("the command finished: %q", output)
	}
	e.await("done", "shell", "echo done")
}

func TestUnwillingExits(t *testing.T) {
	l := newLab(t)
	e := l.boot(l.phone())
	l.Fail(droid.IgnoreKill, 1)
	l.Fail(droid.LingeringChild, 1)
	l.must(e.process.Signal(syscall.SIGTERM))
	l.eventually("to shutdown gracefully", e.log)
	e.adb("shell", "true")
	e.kill()
	l.eventually("1 running", func() string { return fmt.Sprint(len(l.Running()), " running") })
}

func TestExitsWhenItsAVDIsRemoved(t *testing.T) {
	l := newLab(t)
	a := l.phone()
	e := l.boot(a)
	l.must(os.RemoveAll(a.dir()))
	e.refusedWith("was removed")
}

func TestSDKManager(t *testing.T) {
	l := newLab(t)
	image := droid.Image{Platform: "android-37.1", Variant: "google_apis_ps16k"}
	install := func(answer, want string, installed bool) {
		t.Helper()
		cmd := l.command(droid.SDKManagerPath, "--sdk_root="+l.Root, "--install", image.ID())
		cmd.Stdin = strings.NewReader(answer)
		output, err := cmd.CombinedOutput()
		l.must(err)
		l.contains(string(output), want)
		if got := droid.Exists(l.Path(image.Dir(), "system.img")); got != installed {
			t.Fatalf("installed = %t after %q", got, output)
		}
	}
	l.RevokeLicense()
	install("", "license is not accepted", false)
	l.Fail(droid.DownloadFails, 1)
	install("y\n", "An error occurred", false)
	install("", "100%", true)

	listing, err := l.command(droid.SDKManagerPath, "--list_installed").Output()
	l.must(err)
	l.contains(string(listing), image.ID())

	image.Variant = "google_apis"
	output, _ := l.command(droid.SDKManagerPath, image.ID()).CombinedOutput()
	l.contains(string(output), "Failed to find package")
}
