package android

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/e2e/standin/droid"
	"github.com/simlock/simlock/e2e/standin/droid/droidtest"
	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/driver/drivertest"
	"github.com/simlock/simlock/internal/must"
	"github.com/simlock/simlock/internal/proc"
)

func TestVerifyRefusesATouchedSpare(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	port := droidtest.FreePortPair(t)
	l.strangerAt(port, l.standIn.AVDHome, "mine")
	for name, touch := range map[string]func(d api.Device){
		"install":       func(d api.Device) { l.adb(d, "install", l.standIn.APK("com.example.other")) },
		"push":          func(d api.Device) { mark(t, l.sdk, d) },
		"reboot":        func(d api.Device) { l.adb(d, "reboot"); l.awaitOnline(d) },
		"snapshot load": func(d api.Device) { l.adb(d, "emu", "avd", "snapshot", "load", snapshotName); l.awaitOnline(d) },
		"second device": func(d api.Device) {
			must.Succeed(t, l.load(d).adb().Announce(t.Context(), port+1))
			l.awaitListed(d, 2)
		},
		"vanishing":   func(api.Device) { l.standIn.Fail(droid.VanishMidShell, 1) },
		"dead server": func(d api.Device) { must.Succeed(t, l.load(d).Server.KillGroup(t.Context())) },
	} {
		d := l.lease()
		must.Succeed(t, l.Verify(t.Context(), d))
		touch(d)
		if l.Verify(t.Context(), d) == nil {
			t.Errorf("%s: the device passed", name)
		}
		must.Succeed(t, l.Destroy(t.Context(), d))
	}
}

func (l *lab) awaitListed(d api.Device, count int) {
	l.t.Helper()
	eventually(l.t, "the server's list", func() bool {
		states, _ := l.load(d).adb().Devices(l.t.Context())
		return len(states) == count
	})
}

// Read-only instances differ only in their id.
func TestVerifyProvesIdentity(t *testing.T) {
	l := newLab(t, cannotClone).stocked()
	first, second := l.lease(), l.lease()
	impostor := l.load(first)
	impostor.ConsolePort = l.load(second).ConsolePort
	var err error
	first.Instance, err = impostor.instance(first.ID, nil)
	must.Succeed(t, err)
	if err := l.Verify(t.Context(), first); !errors.Is(err, errStranger) {
		t.Errorf("Verify = %v, want a stranger", err)
	}
	must.Succeed(t, l.Destroy(t.Context(), first))
	l.wantWhole(second)
}

func TestSilenceNeverHangsVerify(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	d := l.lease()
	for _, fault := range []droid.Fault{droid.SilentConsole, droid.FrozenGuest} {
		l.hurried(func() error {
			l.standIn.Fail(fault, 1)
			err := l.Verify(t.Context(), d)
			if !strings.Contains(fmt.Sprint(err), "no answer in") {
				return fmt.Errorf("%s: Verify = %v, want no answer", fault, err)
			}
			must.Equal(t, "its code", api.CodeOf(err), api.Internal)
			return nil
		})
	}
}

func TestHungGuestIsRecoveredAtItsAddresses(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	d := l.lease()
	mark(t, l.sdk, d)
	l.adb(d, "emu", "avd", "stop")
	undo := l.hurry(time.Second)
	l.wantCondition(d, api.Hung)
	undo()

	recovered, err := l.Recover(t.Context(), d)
	must.Succeed(t, err)
	if !maps.Equal(recovered.Environment, d.Environment) || !marked(t, l.sdk, d) {
		t.Errorf("the data is gone, or the environment went from %v to %v", d.Environment, recovered.Environment)
	}
}

func TestRecoveryMovesOffTakenPorts(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	d := l.lease()
	mark(t, l.sdk, d)
	before := l.load(d)
	must.Succeed(t, l.Shutdown(t.Context(), d))
	for _, port := range []int{before.ConsolePort, before.ServerPort} {
		if squatter, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil { // Or else another program was quicker.
			t.Cleanup(func() { _ = squatter.Close() })
		}
	}
	var err error
	d.Instance, err = l.Recover(t.Context(), d)
	must.Succeed(t, err)
	if after := l.load(d); after.ConsolePort == before.ConsolePort || after.ServerPort == before.ServerPort || !marked(t, l.sdk, d) {
		t.Errorf("the data is gone, or a taken port was kept: %v", d.Environment)
	}
}

func TestRebootIsNoHangUntilItOutlastsABoot(t *testing.T) {
	l := newLab(t, cannotClone).stocked()
	d := l.lease()
	l.watch(d)
	l.standIn.Fail(droid.NoAnnouncement, droid.Always)
	l.standIn.Fail(droid.SlowBoot, 1)
	l.adb(d, "reboot")
	l.wantCondition(d, api.Running)
	l.awaitOnline(d)

	l.standIn.Fail(droid.StaysOffline, 1)
	l.adb(d, "reboot")
	l.wantCondition(d, api.Running)
	l.hurry(time.Second)
	eventually(t, "the device to count as hung", func() bool {
		condition, _ := l.Probe(t.Context(), d)
		return condition == api.Hung
	})
}

func TestDeletedFromOutside(t *testing.T) {
	l := newLab(t, plainCopy).stocked()
	erased, missing := l.lease(), l.lease()
	must.Succeed(t, os.RemoveAll(string(l.load(erased).AVD)))
	must.Succeed(t, os.RemoveAll(l.root.Dir(missing.ID)))
	l.wantCondition(erased, api.Erased)
	l.wantCondition(missing, api.Missing)
	for _, d := range []api.Device{erased, missing} {
		if _, err := l.Recover(t.Context(), d); !errors.Is(err, driver.ErrLost) || l.Verify(t.Context(), d) == nil {
			t.Errorf("Verify passed, or Recover = %v, want ErrLost", err)
		}
		must.Succeed(t, l.Destroy(t.Context(), d))
		if dev := l.load(d); alive(t, dev.Server) || alive(t, dev.Emulator) {
			t.Error("a process outlived its device")
		}
	}
}

// With no daemon to reap it, a leader's death leaves its group behind.
func TestKillEndsWhatADeadLeaderLeft(t *testing.T) {
	t.Parallel()
	p := program{dir: t.TempDir(), name: "leader"}
	cmd := exec.Command("/bin/sh", "-c", "sleep 60 & wait")
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Setsid: true}
	must.Succeed(t, cmd.Start())
	leader, err := proc.Find(cmd.Process.Pid)
	must.Succeed(t, errors.Join(err, leader.Record(p.record())))
	eventually(t, "the child", func() bool { return len(drivertest.Processes(t, p.dir)) == 2 })
	kill(t, leader)
	_ = cmd.Wait()

	must.Succeed(t, p.kill(t.Context()))
	if left := drivertest.Processes(t, p.dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
