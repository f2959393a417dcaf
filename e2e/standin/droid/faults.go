package droid

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

const faultsDir = "standin/faults"

// Fault is a way to misbehave. Its value is the name of its switch file.
type Fault string

// Always, as a number of hits, keeps a fault on.
const Always = -1

// Faults that stop the emulator from starting. Each start is one hit.
const (
	NoKVM                 Fault = "no-kvm"                   // No acceleration; also fails -accel-check.
	KVMPermission         Fault = "kvm-permission"           // /dev/kvm is forbidden; also fails -accel-check.
	NoSpaceForUserdata    Fault = "no-space-for-userdata"    // Too little disk; only first boots are hit.
	LowDisk               Fault = "low-disk"                 // Too little disk for any boot.
	AVDInUse              Fault = "avd-in-use"               // As if another emulator had the AVD.
	SnapshotLockHeld      Fault = "snapshot-lock-held"       // As if the snapshot lock were stale.
	NoFreePorts           Fault = "no-free-ports"            // Too many emulator instances.
	UnknownAVD            Fault = "unknown-avd"              // As if the AVD home were wrong.
	MissingKernel         Fault = "missing-kernel"           // As if the image had no kernel.
	BrokenSystemPath      Fault = "broken-system-path"       // As if the image were gone.
	MissingLibrary        Fault = "missing-library"          // libX11-xcb cannot be loaded.
	RejectCrashReportMode Fault = "reject-crash-report-mode" // A build without that flag; -help is a hit too.
	ConsentDialog         Fault = "consent-dialog"           // Hangs at the start, unless given -no-metrics.
)

// Faults of a boot. Each boot, reboot or snapshot load is one hit.
const (
	Unreachable           Fault = "unreachable"             // Runs on without its ports, taken or not; only starts are hit.
	CrashDuringBoot       Fault = "crash-during-boot"       // Dies soon after starting and leaves its locks.
	CrashOnRestore        Fault = "crash-on-restore"        // The same; only starts from a snapshot are hit.
	NoAnnouncement        Fault = "no-announcement"         // Does not tell the adb server, at start or after a drop.
	SlowBoot              Fault = "slow-boot"               // Every stage takes ten times as long.
	StaysOffline          Fault = "stays-offline"           // Never answers adb's handshake.
	Unauthorized          Fault = "unauthorized"            // Accepts no adb key.
	NeverBoots            Fault = "never-boots"             // Answers adb, but boot_completed stays empty.
	NoInputService        Fault = "no-input-service"        // Boots without the input service.
	LauncherNotResponding Fault = "launcher-not-responding" // A dialog keeps the focus, in snapshots too.
	BlankScreenshots      Fault = "blank-screenshots"       // The screen stays black; only restores are hit.
)

// Faults of a running emulator. Each request of the kind named is one hit.
const (
	SnapshotLoadFails Fault = "snapshot-load-fails" // A good snapshot is refused, at start or on the console.
	SnapshotSaveFails Fault = "snapshot-save-fails" // A save answers KO.
	SnapshotHangs     Fault = "snapshot-hangs"      // A save or load on the console is never answered.
	SilentConsole     Fault = "silent-console"      // A console connection gets not even a greeting.
	StuckConnection   Fault = "stuck-connection"    // An adb connection stays open and is never answered.
	FrozenGuest       Fault = "frozen-guest"        // An adb request is never answered; the state stays "device".
	VanishMidShell    Fault = "vanish-mid-shell"    // A shell call loses the device before its exit status.
	SlowKill          Fault = "slow-kill"           // Exits two seconds after kill or SIGTERM.
	IgnoreKill        Fault = "ignore-kill"         // Acknowledges kill, or takes SIGTERM, and runs on.
	LingeringChild    Fault = "lingering-child"     // An exit leaves a child holding stdout for 30 seconds.
)

// Faults of sdkmanager.
const (
	DownloadFails Fault = "download-fails" // A download leaves no system.img, yet the exit status is 0.
	SlowDownload  Fault = "slow-download"  // A download takes two seconds.
	DownloadHangs Fault = "download-hangs" // A download never ends.
	NoJava        Fault = "no-java"        // Any invocation fails for want of Java.
)

// SetFault turns a fault on for that many hits, or [Always]. Zero turns it off.
func (s SDK) SetFault(fault Fault, hits int) error {
	lock := s.faultLock()
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(s.writeFault(fault, hits), lock.Unlock())
}

// Hit reports whether a fault is on, and uses up one of its hits. It panics
// on a switch it cannot use, which would otherwise let a test pass untested.
func (s SDK) Hit(fault Fault) bool {
	if !Exists(s.Path(faultsDir, string(fault))) {
		return false
	}
	hit, err := s.takeHit(fault)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		panic(fmt.Sprintf("stand-in fault %s: %v", fault, err))
	}
	return hit
}

func (s SDK) takeHit(fault Fault) (hit bool, err error) {
	lock := s.faultLock()
	if err := lock.Lock(); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	content, err := os.ReadFile(s.Path(faultsDir, string(fault)))
	if err != nil {
		return false, err
	}
	text := strings.TrimSpace(string(content))
	if text == "" || text == "always" {
		return true, nil
	}
	hits, err := strconv.Atoi(text)
	if err != nil || hits <= 0 {
		return hits < 0, err
	}
	return true, s.writeFault(fault, hits-1)
}

func (s SDK) writeFault(fault Fault, hits int) error {
	path := s.Path(faultsDir, string(fault))
	switch {
	case hits == 0:
		return os.RemoveAll(path)
	case hits < 0:
		return writeFile(path, "")
	}
	return writeFile(path, strconv.Itoa(hits)+"\n")
}

func (s SDK) faultLock() *flock.Flock {
	return flock.New(s.Path("standin/faults.lock"))
}
