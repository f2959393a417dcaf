package android

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/simlock/simlock/internal/adb"
	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/proc"
)

// answerLimit is long enough for a guest that is busy booting.
const answerLimit = 15 * time.Second

const tempName = "tmp"

// machine is one emulator and its adb server, whether they serve a device or build a template.
type machine struct {
	// dir holds the records, logs and temporary files.
	dir string

	AVD      avdHome `json:"avdHome"`
	ReadOnly bool    `json:"readOnly,omitempty"`
	GPU      string  `json:"gpu"`
	Headless bool    `json:"headless,omitempty"`
	// Prepared marks a copy of a baseline, which may show any app, or a lock screen.
	Prepared bool `json:"prepared,omitempty"`

	// The rest is set by each start. ID is random, and the console repeats it.
	ID          string   `json:"id,omitempty"`
	ConsolePort int      `json:"consolePort,omitempty"`
	ServerPort  int      `json:"serverPort,omitempty"`
	Emulator    proc.Ref `json:"emulator,omitzero"`
	Server      proc.Ref `json:"server,omitzero"`
}

func (m *machine) emulator() program { return program{m.dir, "emulator", m.Emulator} }

func (m *machine) server() program { return program{m.dir, "adb-server", m.Server} }

// temp is where a read-only instance keeps its writes, which a killed one leaves behind.
func (m *machine) temp() string { return filepath.Join(m.dir, tempName) }

func (m *machine) adb() adb.Server { return adb.Local(m.ServerPort) }

func (m *machine) adbPort() int { return m.ConsolePort + 1 }

func (m *machine) serial() string { return adb.Serial(m.adbPort()) }

func (m *machine) private() adb.Private {
	return adb.Private{ServerPort: m.ServerPort, ADBPort: m.adbPort()}
}

func (m *machine) environment() map[string]string { return m.private().Environment() }

// crashDatabase keeps the emulator away from the user's crash dumps, which it would delete.
func crashDatabase(dir string) driver.Env {
	return driver.Env{"ANDROID_EMU_CRASH_REPORTING_DATABASE=" + filepath.Join(dir, "crashes")}
}

// shell returns a guest command's output without the space around it.
func (e *emulators) shell(ctx context.Context, m *machine, command string) (string, error) {
	ctx, cancel := e.within(ctx, answerLimit)
	defer cancel()
	output, err := m.adb().Shell(ctx, m.serial(), command)
	return strings.TrimSpace(string(output)), err
}

// onConsole runs work, if any, once the console has proved to be this emulator's.
func (e *emulators) onConsole(ctx context.Context, m *machine, work func(console) error) error {
	return e.sdk.withConsole(ctx, m.ConsolePort, func(c console) error {
		if err := c.expect(m.AVD.path(""), "avd id", m.ID); err != nil || work == nil {
			return err
		}
		return work(c)
	})
}

func (e *emulators) proveOurs(ctx context.Context, m *machine) error {
	ctx, cancel := e.within(ctx, answerLimit)
	defer cancel()
	return e.onConsole(ctx, m, nil)
}

// stop kills the emulator and its server. It knows them by pid and start time, never by port.
func (e *emulators) stop(ctx context.Context, m *machine) error {
	if err := m.emulator().kill(ctx); err != nil {
		return err
	}
	e.revival.Lock()
	err := m.server().kill(ctx)
	e.revival.Unlock()
	return errors.Join(err, os.RemoveAll(m.temp()))
}
