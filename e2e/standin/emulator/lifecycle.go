package main

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/simlock/simlock/e2e/standin/droid"
)

const (
	crashDelay    = 50 * time.Millisecond
	slowKillDelay = 2 * time.Second
	lingerTime    = 30 * time.Second

	// lingerFlag makes this program play the crash handler that outlives it.
	lingerFlag = "-standin-crashpad-handler"
)

var errRemoved = errors.New("the AVD or the SDK was removed")

// runMachine runs an emulator from its start to its exit.
func runMachine(sdk droid.SDK, flags flags, device *avd) (err error) {
	if err := injectedRefusal(sdk, device); err != nil {
		return err
	}
	removed := watchForRemoval(device.path("config.ini"), sdk.Path(droid.EmulatorPath))
	if !flags.has("-no-metrics") && sdk.Hit(droid.ConsentDialog) {
		logf("INFO", "Waiting for an answer about usage metrics")
		<-removed
		return errRemoved
	}

	m := &machine{SDK: sdk, flags: flags, avd: device, readOnly: flags.has("-read-only"), stopRequests: make(chan os.Signal, 1)}
	signal.Notify(m.stopRequests, syscall.SIGTERM, os.Interrupt)
	signal.Ignore(syscall.SIGPIPE) // Whoever reads the log may go first.

	unlock, err := device.lock(m.readOnly)
	if err != nil {
		return err
	}
	defer func() {
		// After a removal, the same paths may belong to a new AVD.
		if !errors.Is(err, errRemoved) {
			err = errors.Join(err, m.discardScratchDisk(), unlock())
		}
	}()
	if err := m.start(); err != nil {
		return err
	}

	for {
		select {
		case <-removed:
			return errRemoved
		case <-m.stopRequests:
			logf("INFO", "Wait for emulator (pid %d) 20 seconds to shutdown gracefully before kill", os.Getpid())
			if !sdk.Hit(droid.IgnoreKill) {
				return m.shutDown()
			}
		}
	}
}

func (m *machine) start() (err error) {
	if m.ports, err = bindPorts(m.SDK, m.flags); err != nil {
		return err
	}
	token, err := loadConsoleToken()
	if err != nil {
		return err
	}
	crashes := m.Hit(droid.CrashDuringBoot) || !m.asksForColdBoot() && m.Hit(droid.CrashOnRestore)
	m.avd.spec.CannotBoot = m.avd.spec.CannotBoot || crashes // Or on a busy host the boot could end first.
	err = m.exclusively(func() (err error) {
		if m.disk, err = m.avd.prepareDisk(m.SDK, m.flags); err != nil {
			return err
		}
		return m.boot()
	})
	if err != nil {
		return err
	}
	m.serve(token)
	m.Announce()
	if crashes {
		time.Sleep(crashDelay)
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	return nil
}

func (m *machine) shutDown() error {
	if m.Hit(droid.SlowKill) {
		time.Sleep(slowKillDelay)
	}
	m.mu.Lock() // Never unlocked: nothing may replace the guest from here on.
	if m.flags.has("-snapshot", "-no-snapshot", "-no-snapshot-save", "-read-only") {
		logf("WARNING", "Discarding the changed state (command-line flag).")
	} else if err := m.avd.withSnapshotLock(func() error { return m.saveSnapshot(quickBoot) }); err != nil {
		logf("WARNING", "%v", err)
	}
	logf("ERROR", "stop: Not implemented") // Every clean exit says so.

	if m.Hit(droid.LingeringChild) {
		child := exec.Command(m.Path(droid.EmulatorPath), lingerFlag)
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		if err := child.Start(); err != nil {
			return err
		}
	}
	return m.guest.Stop()
}

func (m *machine) discardScratchDisk() error {
	if !m.readOnly {
		return nil
	}
	return os.RemoveAll(m.disk)
}

func linger(sdk droid.SDK) error {
	leave, err := sdk.MarkRunning()
	if err != nil {
		return err
	}
	select {
	case <-watchForRemoval(sdk.Path(droid.EmulatorPath)):
	case <-time.After(lingerTime):
	}
	return leave()
}

// watchForRemoval keeps a test that dies from leaving emulators behind.
func watchForRemoval(paths ...string) <-chan struct{} {
	removed := make(chan struct{})
	go func() {
		defer close(removed)
		for range time.Tick(200 * time.Millisecond) {
			for _, path := range paths {
				if !droid.Exists(path) {
					return
				}
			}
		}
	}()
	return removed
}
