package android

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/e2e/standin/droid"
	"github.com/simlock/simlock/internal/config"
	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/driver/drivertest"
	"github.com/simlock/simlock/internal/must"
)

func (l *lab) wantRestored(d api.Device) {
	l.t.Helper()
	l.wantWhole(d)
	if len(d.Notices) > 0 {
		l.t.Fatalf("notices = %q, want none", d.Notices)
	}
}

func (l *lab) wantCold(d api.Device, reason string) {
	l.t.Helper()
	l.wantWhole(d)
	contains(l.t, strings.Join(d.Notices, "\n"), "without its template's snapshot", reason)
}

func TestSimultaneousLeasesShareOneUntouchedTemplate(t *testing.T) {
	inBothModes(t, func(l *lab) {
		devices := make([]api.Device, 3)
		var leasing sync.WaitGroup
		for i := range devices {
			leasing.Go(func() { devices[i] = l.lease() })
		}
		leasing.Wait()
		snapshot := avdHomeIn(l.load(devices[0]).Template.Dir).path("snapshots/clean/snapshot.pb")
		before, err := os.ReadFile(snapshot)
		must.Succeed(l.t, err)
		for _, d := range devices {
			l.wantRestored(d)
			mark(l.t, l.sdk, d)
			must.Succeed(l.t, l.Destroy(l.t.Context(), d))
		}
		l.wantRestored(l.lease())
		if after, _ := os.ReadFile(snapshot); !slices.Equal(before, after) || l.templateCount() != 1 {
			l.t.Errorf("there are %d templates, and the snapshot went from %s to %s", l.templateCount(), before, after)
		}
	})
}

func TestFailedSnapshotLoadIsSlowerNeverDirty(t *testing.T) {
	inBothModes(t, func(l *lab) {
		l.stocked()
		holder := l.lease()
		mark(l.t, l.sdk, holder)
		l.standIn.Fail(droid.SnapshotLoadFails, 1)
		cold := l.lease()
		l.wantCold(cold, "different emulator features")

		// The template is rebuilt although two devices still need the old one.
		next := l.lease()
		l.wantRestored(next)
		if l.load(next).Template.Dir == l.load(cold).Template.Dir {
			l.t.Error("the template was not rebuilt")
		}
		must.Succeed(l.t, l.Destroy(l.t.Context(), cold))
		l.wantCondition(holder, api.Running)
		must.Succeed(l.t, l.Destroy(l.t.Context(), holder))
		if count := l.templateCount(); count != 1 {
			l.t.Errorf("%d templates are left, want 1", count)
		}
	})
}

func TestShutDownDeviceComesBackCleanWithoutItsSnapshot(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	d := l.lease()
	mark(t, l.sdk, d)
	must.Succeed(t, l.Shutdown(t.Context(), d))
	l.standIn.Fail(droid.SnapshotLoadFails, 1)
	var err error
	d.Instance, err = l.Boot(t.Context(), d)
	must.Succeed(t, err)
	l.wantCold(d, "cold boot")
}

func TestHostWithoutSnapshotsDoesNotRebuildForEachLease(t *testing.T) {
	t.Parallel()
	for fault, reason := range map[droid.Fault]string{droid.SnapshotSaveFails: "KO", droid.SnapshotLoadFails: "different emulator features"} {
		t.Run(string(fault), func(t *testing.T) {
			l := newLab(t, cannotClone)
			l.standIn.Fail(fault, droid.Always)
			l.wantCold(l.lease(), reason)
			boots := len(l.standIn.Boots())
			second := l.lease()
			l.wantCold(second, reason)
			if more := len(l.standIn.Boots()) - boots; more != 1 {
				t.Errorf("the second lease took %d boots", more)
			}

			l.standIn.Fail(fault, 0)
			aged := l.load(second).Template
			aged.BuiltAt -= api.In(snapshotRetry + time.Minute)
			must.Succeed(t, driver.WriteJSON(filepath.Join(aged.Dir, templateFile), aged))
			l.created()
			l.wantRestored(l.lease())
		})
	}
}

func TestBlankScreenAfterARestore(t *testing.T) {
	l := newLab(t, plainCopy)
	var d api.Device
	l.hurried(func() (err error) {
		d = l.stocked().created() // A try that fails discards the template.
		l.standIn.Fail(droid.BlankScreenshots, 1)
		d, err = l.tryBoot(d)
		return err
	})
	l.wantCold(d, "blank")
	if picture, err := l.Screenshot(t.Context(), d); err != nil || len(picture) < blankBytes {
		t.Errorf("the screenshot has %d bytes (%v)", len(picture), err)
	}
}

func TestRestoreThatCrashesRetiresTheTemplate(t *testing.T) {
	inBothModes(t, func(l *lab) {
		l.stocked()
		d := l.created()
		l.standIn.Fail(droid.CrashOnRestore, droid.Always)
		l.failsToBoot(d, api.Internal, "exited while starting")
		l.standIn.Fail(droid.CrashOnRestore, 0)
		if count := l.templateCount(); count != 0 {
			l.t.Errorf("%d templates are left", count)
		}
		l.wantRestored(l.lease())
	})
}

func TestTemplateFollowsItsInputs(t *testing.T) {
	l := newLab(t, plainCopy)
	want := api.Want{Platform: api.Android, Model: smallPhone.Model, ImageTag: "google_apis_playstore"} // It checks the adb key.
	for i, change := range []func(){
		func() {},
		func() { l.standIn.UpdateEmulator("37.1.2") },
		func() { l.standIn.UpdateImage("android-35", "google_apis_playstore") },
		func() { l.configure(func(c *config.Config) { c.Android.Emulator.GPU = "swiftshader" }) },
		func() { must.Succeed(t, os.RemoveAll(filepath.Join(l.sdk.home, ".android"))) },
	} {
		change()
		d := drivertest.Boot(t, l, want)
		l.wantRestored(d)
		must.Succeed(t, l.Destroy(t.Context(), d))
		if count := l.templateCount(); count != i+1 {
			t.Fatalf("after change %d there are %d templates", i, count)
		}
	}
}

func TestTemplateDeletedFromOutsideIsRebuilt(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	must.Succeed(t, os.RemoveAll(string(avdHomeIn(l.load(l.created()).Template.Dir))))
	l.failsToBoot(drivertest.Record(t, l, smallPhone), api.Internal, "deleted from outside")
	l.wantRestored(l.lease())
}

func TestStaleLockInTheSharedAVDStopsNoInstance(t *testing.T) {
	l := newLab(t, cannotClone).stocked()
	writeFile(t, l.load(l.created()).AVD.path(snapshotLock), "1\x00") // A pid that lives, and is no emulator.
	l.wantRestored(l.lease())
}

func TestAVDKeepsTheDottedLevelAndTheProfile(t *testing.T) {
	l := newLab(t, plainCopy)
	l.wantResolved(download("37.0"), "Pixel 9/37.0/google_apis")
	d := drivertest.Boot(t, l, api.Want{Platform: api.Android, Model: "nexus_9", OSVersion: "37.0"})
	contains(t, l.adb(d, "shell", "wm size; wm density; getprop ro.build.version.sdk"), "2048x1536", "320", "37")
	pointer, err := readProperties(filepath.Join(string(l.load(d).AVD), avdName+".ini"))
	if err != nil || pointer["target"] != "android-37.0" {
		t.Errorf("the AVD's pointer is %v (%v)", pointer, err)
	}
}
