package android

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/e2e/standin/droid"
	"github.com/simlock/simlock/internal/config"
	"github.com/simlock/simlock/internal/driver/drivertest"
	"github.com/simlock/simlock/internal/must"
)

func TestRefusedStartQuotesTheEmulatorAtOnce(t *testing.T) {
	l := newLab(t, plainCopy)
	for fault, want := range map[droid.Fault]struct {
		code         api.Code
		line, remedy string
	}{
		droid.NoKVM:              {api.ProvisionFailed, "/dev/kvm is not found", "modprobe"},
		droid.KVMPermission:      {api.ProvisionFailed, "permissions to use KVM", "gpasswd"},
		droid.NoSpaceForUserdata: {api.InsufficientDiskSpace, "need 7372.80 MB", "make room"},
		droid.LowDisk:            {api.InsufficientDiskSpace, "Not enough disk space to run AVD", "make room"},
		droid.MissingKernel:      {api.ProvisionFailed, "missing a kernel file", "install it again"},
		droid.BrokenSystemPath:   {api.ProvisionFailed, "Broken AVD system path", "install it again"},
		droid.MissingLibrary:     {api.ProvisionFailed, "libX11-xcb.so.1", "apt-get"},
		droid.AVDInUse:           {api.Internal, "Running multiple emulators", "stop the other"},
		droid.SnapshotLockHeld:   {api.Internal, "is pending and timeout has expired", "writable"},
		droid.NoFreePorts:        {api.Internal, "too many emulator instances", "stop some"},
		droid.UnknownAVD:         {api.Internal, "Unknown AVD name", "device root"},
		droid.CrashDuringBoot:    {api.Internal, "exited while starting", ""},
	} {
		l.standIn.Fail(fault, droid.Always)
		// A boot that had waited for its limit would be worded otherwise.
		l.failsToBoot(drivertest.Record(t, l, smallPhone), want.code, "exited while starting", want.line, want.remedy)
		l.standIn.Fail(fault, 0)
	}
	l.wantWhole(l.lease())
}

func TestBootThatNeverEndsIsGivenUp(t *testing.T) {
	t.Parallel()
	for fault, cause := range map[droid.Fault]string{
		droid.Unreachable:           "its console did not prove to be ours",
		droid.SilentConsole:         "its console did not prove to be ours",
		droid.StaysOffline:          "offline",
		droid.Unauthorized:          "adbkey",
		droid.NeverBoots:            "has not finished booting",
		droid.NoInputService:        "the input service is missing",
		droid.LauncherNotResponding: "Not Responding",
		droid.FrozenGuest:           "no answer in",
		droid.SnapshotHangs:         "save a snapshot",
	} {
		t.Run(string(fault), func(t *testing.T) {
			l := newLab(t, cannotClone)
			l.standIn.Fail(fault, droid.Always)
			l.hurried(func() error {
				_, err := l.tryBoot(drivertest.Record(t, l, smallPhone))
				if wantError(t, err, api.Internal); !strings.Contains(err.Error(), cause) {
					return err
				}
				return nil
			})
			l.standIn.Fail(fault, 0)
			l.wantWhole(l.lease())
		})
	}
}

func TestFaultsThatCostOnlyTime(t *testing.T) {
	t.Parallel()
	for fault, hits := range map[droid.Fault]int{
		droid.NoAnnouncement:        droid.Always,
		droid.ConsentDialog:         droid.Always,
		droid.RejectCrashReportMode: droid.Always,
		droid.SlowKill:              droid.Always,
		droid.LingeringChild:        droid.Always,
		droid.SlowBoot:              1,
		droid.VanishMidShell:        1,
	} {
		t.Run(string(fault), func(t *testing.T) {
			l := newLab(t, plainCopy)
			l.standIn.Fail(fault, hits)
			d := l.lease()
			l.wantWhole(d)
			must.Succeed(t, l.Destroy(t.Context(), d))
			if running := l.standIn.Running(); len(d.Notices) > 0 || len(running) > 0 {
				t.Errorf("notices: %q; still running: %v", d.Notices, running)
			}
		})
	}
}

func TestASilentEmulatorThatDropsOffWhileBootingIsAttachedAgain(t *testing.T) {
	l := newLab(t, plainCopy)
	l.standIn.Fail(droid.NoAnnouncement, droid.Always)
	l.standIn.Fail(droid.VanishMidShell, 1)
	l.wantWhole(l.lease())
}

func TestEmulatorThatIgnoresKillIsKilled(t *testing.T) {
	l := newLab(t, plainCopy)
	l.standIn.Fail(droid.IgnoreKill, droid.Always)
	var d api.Device
	l.hurried(func() (err error) {
		if d, err = l.tryBoot(drivertest.Record(t, l, smallPhone)); err != nil || len(d.Notices) == 0 {
			return err
		}
		return errors.Join(errors.New(d.Notices[0]), l.templates.Discard(l.load(d).Template.Dir), l.Destroy(t.Context(), d))
	})
	l.wantWhole(d)
	must.Succeed(t, l.Destroy(t.Context(), d))
	if running := l.standIn.Running(); len(running) > 0 {
		t.Errorf("still running: %v", running)
	}
}

func TestConnectionThatSticksDuringABootIsReplaced(t *testing.T) {
	l := newLab(t, plainCopy)
	var d api.Device
	l.hurried(func() (err error) {
		d = l.stocked().created()
		l.standIn.Fail(droid.StuckConnection, 1)
		d, err = l.tryBoot(d)
		return err
	})
	l.wantWhole(d)
}

func TestPortThatWasTakenForAMomentCostsNoTemplate(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	l.standIn.Fail(droid.NoFreePorts, 1)
	first := l.lease()
	l.wantRestored(first)
	if l.load(l.created()).Template.Dir != l.load(first).Template.Dir {
		t.Error("the template was rebuilt")
	}
}

func TestRestoreIsReadyOnlyWhenAndroidIs(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	d := l.created()
	l.standIn.Fail(droid.SlowBoot, 1) // boot_completed is 1 for most of a second before pm answers.
	var err error
	d.Instance, err = l.Boot(t.Context(), d)
	must.Succeed(t, err)
	l.wantWhole(d)
	seconds, err := strconv.ParseInt(strings.TrimSpace(l.adb(d, "shell", "date +%s")), 10, 64)
	if gap := time.Since(time.Unix(seconds, 0)).Abs(); err != nil || gap > time.Minute {
		t.Errorf("the clock is off by %v (%v)", gap, err)
	}
}

func TestStrangerOnTheEmulatorsPortIsLeftAlone(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	d := l.created()
	boots, requests := len(l.standIn.Boots()), len(l.standIn.Requests())
	l.standIn.Fail(droid.Unreachable, 1)
	var err error
	var booting sync.WaitGroup
	booting.Go(func() { d.Instance, err = l.Boot(t.Context(), d) })
	t.Cleanup(booting.Wait)
	eventually(t, "the emulator to run without its ports", func() bool {
		return strings.Contains(program{dir: l.root.Dir(d.ID), name: "emulator"}.readLog(), "Loading snapshot")
	})
	args := l.standIn.Boots()[boots].Args
	port, _ := strconv.Atoi(args[slices.Index(args, "-port")+1])
	stranger := l.strangerAt(port, l.standIn.AVDHome, avdName)
	booting.Wait()
	must.Succeed(t, err)

	serial := "emulator-" + strconv.Itoa(port)
	if d.Address == serial || len(d.Notices) > 0 {
		t.Fatalf("granted %s with the notices %q, and the stranger is %s", d.Address, d.Notices, serial)
	}
	l.wantWhole(d)
	if listed := l.adb(d, "devices"); strings.Contains(listed, serial) {
		t.Errorf("the lease sees the stranger: %s", listed)
	}
	must.Succeed(t, l.Destroy(t.Context(), d))
	for _, request := range l.standIn.Requests()[requests:] {
		if request.Serial == serial && request.Text != "avd id" && request.Text != "avd path" {
			t.Errorf("the stranger was sent %q", request.Text)
		}
	}
	if !alive(t, stranger) {
		t.Error("the stranger was killed")
	}
}

func TestADBThatCannotServeFailsTheBoot(t *testing.T) {
	l := newLab(t, plainCopy)
	must.Succeed(t, os.Remove(l.sdk.adb))
	writeFile(t, l.sdk.adb, "#!/bin/sh\necho \"broken: $1\"; exit 1\n")
	writeFile(t, l.standIn.Path("platform-tools", "sleep"), "#!/bin/sh\n") // The supervisor need not wait between tries.
	l.failsToBoot(drivertest.Record(t, l, smallPhone), api.Internal, "cannot run a server", "broken", "platform-tools")
}

func TestImageNeedsANewerEmulator(t *testing.T) {
	l := newLab(t, plainCopy)
	l.standIn.UpdateEmulator("31.3.10")
	l.failsToBoot(drivertest.Record(t, l, smallPhone), api.ProvisionFailed, "needs emulator 32.1.8", "--install 'emulator'")
}

func TestSimultaneousBootsAreLimited(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	l.configure(func(c *config.Config) { c.WarmPool.MaxConcurrentBoots = 1 })
	devices := []api.Device{l.created(), l.created(), l.created()}
	before := len(l.standIn.Requests())
	failures := make([]error, len(devices))
	var booting sync.WaitGroup
	for i, d := range devices {
		booting.Go(func() { _, failures[i] = l.Boot(t.Context(), d) })
	}
	booting.Wait()
	must.Succeed(t, errors.Join(failures...))

	var turns []string
	for _, request := range l.standIn.Requests()[before:] {
		if request.Via == "console" || strings.HasSuffix(request.Text, "pm path android") {
			turns = append(turns, request.Serial)
		}
	}
	if turns = slices.Compact(turns); len(turns) != len(devices) {
		t.Errorf("the boots overlapped: %v", turns)
	}
}
