package android

import (
	"os"
	"strings"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/e2e/standin/droid"
	"github.com/simlock/simlock/internal/driver/drivertest"
	"github.com/simlock/simlock/internal/must"
)

var (
	toPrepare = api.Want{Platform: api.Android, Model: smallPhone.Model, Prepare: true}
	prepared  = api.Want{Platform: api.Android, Model: smallPhone.Model, Baseline: "app@1"}
)

func (l *lab) markedDevice() api.Device {
	d := drivertest.Boot(l.t, l, toPrepare)
	mark(l.t, l.sdk, d)
	return d
}

func (l *lab) wantColdCopy(reason string) {
	l.t.Helper()
	d := drivertest.Boot(l.t, l, prepared)
	contains(l.t, strings.Join(d.Notices, " "), "its baseline's data", reason)
	if !marked(l.t, l.sdk, d) {
		l.t.Error("the copy lacks the saved data")
	}
	must.Succeed(l.t, l.Destroy(l.t.Context(), d))
}

func TestOnlyReadOnlyInstancesNeedPreparing(t *testing.T) {
	inBothModes(t, func(l *lab) {
		l.stocked()
		if writable := drivertest.Record(l.t, l, toPrepare).Spec.Writable; writable != (l.clone == nil) {
			l.t.Errorf("Writable = %t", writable)
		}
		if d := l.lease(); l.clone != nil {
			drivertest.Save(l.t, l, d, "app@1")
		} else {
			wantError(l.t, l.Save(l.t.Context(), d, "app@1"), api.BaselineSaveFailed, "--prepare")
			l.wantWhole(d)
		}
	})
}

func TestBaselineOutlivesItsSnapshotButNotItsImage(t *testing.T) {
	inBothModes(t, func(l *lab) {
		l.stocked()
		source := l.markedDevice()
		drivertest.Save(l.t, l, source, "app@1")
		l.standIn.Fail(droid.SnapshotLoadFails, 1)
		l.wantColdCopy("the emulator said")
		l.standIn.Fail(droid.CrashOnRestore, droid.Always) // A start is tried again if another test has its ports by then.
		l.wantColdCopy("exited")
		l.standIn.Fail(droid.CrashOnRestore, 0)
		l.standIn.UpdateEmulator("99.1.1")
		l.wantColdCopy("save the baseline again")

		l.standIn.UpdateImage("android-"+source.Spec.OSVersion, source.Spec.ImageTag)
		l.failsToBoot(drivertest.Record(l.t, l, prepared), api.BaselineStale, "revision", "baseline save app")
		d := drivertest.Record(l.t, l, prepared)
		must.Succeed(l.t, os.RemoveAll(l.standIn.Path("system-images")))
		l.failsToBoot(d, api.BaselineStale, "removed")
	})
}

func TestBaselineWithoutASnapshotNeverLoadsTheTemplates(t *testing.T) {
	inBothModes(t, func(l *lab) {
		l.stocked()
		source := l.markedDevice()
		l.standIn.Fail(droid.SnapshotSaveFails, 1)
		drivertest.Save(l.t, l, source, "app@1")
		l.wantColdCopy("refused")
	})
}

func TestBaselineNeedNotShowTheLauncher(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	source := l.markedDevice()
	l.standIn.Fail(droid.LauncherNotResponding, droid.Always) // As an app in front would, this takes the focus.
	drivertest.Save(t, l, source, "app@1")
	if d := drivertest.Boot(t, l, prepared); len(d.Notices) > 0 || focusProblem(l.adb(d, "shell", "dumpsys window")) == "" {
		t.Errorf("the launcher has the focus, or there are notices: %q", d.Notices)
	}
}
