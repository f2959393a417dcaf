package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simlock/simlock/e2e/standin/droid"
	"github.com/simlock/simlock/e2e/standin/droid/guest"
)

// machine is a running emulator. It is its guest's [guest.Host].
type machine struct {
	droid.SDK
	flags    flags
	avd      *avd
	ports    ports
	disk     string
	readOnly bool

	stopRequests   chan os.Signal
	adbConnections atomic.Int64 // How many there have ever been.

	// mu is held while the guest is being saved or replaced.
	mu    sync.Mutex
	guest *guest.Guest
}

// loadFailure is a snapshot that was refused before anything was changed.
type loadFailure struct {
	name, reason string
}

func (f loadFailure) Error() string {
	return fmt.Sprintf("Failed to load snapshot '%s': %s", f.name, f.reason)
}

func (m *machine) currentGuest() *guest.Guest {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.guest
}

// boot starts the first guest, from a snapshot if it can.
func (m *machine) boot() error {
	if m.asksForColdBoot() {
		logf("INFO", "Performing a cold boot: requested by the user")
		return m.coldBoot()
	}
	err := m.loadSnapshot(cmp.Or(m.flags["-snapshot"], quickBoot))
	failure, refused := errors.AsType[loadFailure](err)
	if !refused || m.flags.has("-force-snapshot-load") {
		return err
	}
	logf("WARNING", "Failed to load snapshot '%s'", failure.name)
	logf("USER_INFO", "The emulator is performing a cold boot without a saved state: %s", failure.reason)
	return m.coldBoot()
}

func (m *machine) asksForColdBoot() bool {
	return m.flags.has("-no-snapshot", "-no-snapshot-load", "-wipe-data")
}

// coldBoot starts a guest from the disk as it is.
func (m *machine) coldBoot() error {
	key, _ := os.ReadFile(filepath.Join(os.Getenv("HOME"), ".android", "adbkey.pub")) // There may be none yet.
	started := time.Now()
	booting, err := guest.Boot(m, m.avd.spec, m.disk, string(key))
	if err != nil {
		return err
	}
	m.guest = booting
	go func() {
		if booting.AwaitBootCompleted() {
			logf("INFO", "Boot completed in %d ms", time.Since(started).Milliseconds())
		}
	}()
	return nil
}

// loadSnapshot replaces the guest, if there is one, and rolls the disk back.
func (m *machine) loadSnapshot(name string) error {
	logf("INFO", "Loading snapshot '%s'...", name)
	started := time.Now()
	memory, reason := m.avd.readSnapshot(name)
	switch {
	case reason == reasonCorrupt && !m.readOnly:
		return errors.Join(loadFailure{name, reason}, m.avd.deleteSnapshot(name))
	case reason != "":
		return loadFailure{name, reason}
	case m.Hit(droid.SnapshotLoadFails):
		return loadFailure{name, "different emulator features"}
	}

	if m.guest != nil {
		if err := m.guest.Stop(); err != nil {
			return err
		}
	}
	if err := replaceDir(m.disk, m.avd.path(savedDisks, name)); err != nil {
		return err
	}
	if !m.readOnly {
		if err := m.avd.markLoaded(name); err != nil {
			return err
		}
	}
	spec := m.avd.spec
	spec.Offline = m.flags.has("-delay-adb")
	restored, err := guest.Restore(m, spec, m.disk, memory)
	if err != nil {
		return err
	}
	m.guest = restored
	logf("INFO", "Successfully loaded snapshot '%s' using %d ms", name, time.Since(started).Milliseconds())
	return nil
}

func (m *machine) saveSnapshot(name string) error {
	if m.Hit(droid.SnapshotSaveFails) {
		return fmt.Errorf("failed to save snapshot '%s': not enough disk space", name)
	}
	return m.avd.writeSnapshot(name, m.disk, m.guest.Memory())
}

// exclusively runs work that touches snapshots or replaces the guest.
func (m *machine) exclusively(work func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.avd.withSnapshotLock(work)
}

// Reboot replaces the guest with one booted cold.
func (m *machine) Reboot() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := errors.Join(m.guest.Stop(), m.coldBoot()); err != nil {
		logf("ERROR", "Reboot failed: %v", err)
	}
	m.Announce()
}

// PowerOff asks for an orderly exit.
func (m *machine) PowerOff() {
	select {
	case m.stopRequests <- os.Interrupt:
	default:
	}
}

// Record notes a request for tests to see.
func (m *machine) Record(via, text string) {
	request := droid.Request{Serial: fmt.Sprint("emulator-", m.ports.console), Via: via, Text: text}
	if err := m.RecordRequest(request); err != nil {
		logf("WARNING", "Could not record a request: %v", err)
	}
}
