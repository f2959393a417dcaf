package android

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/driver"
)

const (
	enableKVM = "sudo modprobe kvm_intel || sudo modprobe kvm_amd  # and turn on virtualisation in the firmware, or nesting in the cloud"
	makeRoom  = "make room on that volume, or run `simlock cleanup`"
	reinstall = "uninstall the system image with sdkmanager, and install it again"
)

// portsTaken is what the emulator says when it cannot bind its ports, even if it was given just one pair.
const portsTaken = "too many emulator instances"

var errPortsTaken = errors.New("its ports were taken")

// fatalLine is a reason for which the emulator exits. Without a code, another try may succeed.
type fatalLine struct {
	text   string
	code   api.Code
	name   string
	remedy string
}

// fatalLines is matched by substring, and in order. Prefixes change between releases,
// and severity is no guide: a clean exit logs an ERROR.
var fatalLines = []fatalLine{
	{"doesn't have permissions to use KVM", api.ProvisionFailed, "kvm-permission", `sudo gpasswd -a "$USER" kvm  # then log in again and restart the daemon`},
	{"/dev/kvm is not found", api.ProvisionFailed, "no-kvm", enableKVM},
	{"requires hardware acceleration", api.ProvisionFailed, "no-kvm", enableKVM},
	{"Not enough space to create userdata", api.InsufficientDiskSpace, "no-disk", makeRoom},
	{"Not enough disk space", api.InsufficientDiskSpace, "no-disk", makeRoom},
	{"missing a kernel file", api.ProvisionFailed, "broken-image", reinstall},
	{"Broken AVD system path", api.ProvisionFailed, "broken-image", reinstall},
	{"unknown option", api.ProvisionFailed, "old-emulator", "sdkmanager --install emulator"},
	{text: "Running multiple emulators with the same AVD", remedy: "stop the other emulator that uses Simlock's AVD"},
	{text: "is pending and timeout has expired", remedy: "check that the device root is writable"},
	{text: portsTaken, remedy: "stop some emulators"},
	{text: "Unknown AVD name", remedy: "check that nothing else deletes files in the device root"},
	{"Could not open libX11-xcb", api.ProvisionFailed, "missing-library", "sudo apt-get install libx11-xcb1"},
}

// diagnose returns the known reason for an exit that a log holds, and its line.
func diagnose(log string) (fatalLine, string) {
	for _, known := range fatalLines {
		if line := lineWith(log, known.text); line != "" {
			return known, line
		}
	}
	return fatalLine{}, ""
}

// exitError explains an emulator that ended while it was starting.
func exitError(log string) error {
	known, line := diagnose(log)
	if line == "" {
		return fmt.Errorf("the emulator exited while starting: %s", driver.LastLines(cmp.Or(lineWith(log, "FATAL", "PANIC"), log)))
	}
	err := fmt.Errorf("the emulator exited while starting: %s; to mend it: %s", driver.LastLines(line), known.remedy)
	if known.text == portsTaken {
		return fmt.Errorf("%w (%w)", err, errPortsTaken)
	} else if known.code == "" {
		return err
	}
	return api.Errorf(known.code, "%v", err).With(api.Fields{"platform": api.Android, "reason": known.name})
}

// whyNotRestored quotes the emulator on a snapshot that it did not load, if it said anything.
func whyNotRestored(log string) string {
	line := cmp.Or(lineWith(log, "cold boot", "starting from scratch"), lineWith(log, "Failed to load snapshot"))
	if line == "" {
		return "the emulator did not load it"
	}
	return "the emulator said " + driver.LastLines(line)
}

// lineWith returns the first line that holds any of texts, or "".
func lineWith(log string, texts ...string) string {
	for line := range strings.Lines(log) {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(line, text) }) {
			return strings.TrimSpace(line)
		}
	}
	return ""
}
