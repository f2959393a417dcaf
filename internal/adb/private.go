package adb

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// Private is an adb server that knows one emulator, both on loopback.
type Private struct{ ServerPort, ADBPort int }

// supervisor keeps an adb server on the socket that it holds as descriptor 3. Since the socket never closes,
// `adb kill-server && adb start-server` finds a server. It tells each server of the emulator, but for the first,
// which is left to whoever starts it: the emulator's port may not be the emulator's yet.
const supervisor = `failures=0
while [ "$failures" -lt 5 ]; do
	if "$1" -L acceptfd:3 nodaemon server; then failures=0; else failures=$((failures + 1)); sleep 1; fi
	"$1" -H 127.0.0.1 -P "$2" connect "emu:$3" 3<&- &
done`

// Supervisor returns a command that keeps the adb program serving a new Unix socket, in a folder that must be private.
// adb would let any user of the machine act as this one, so ServerPort is left to a Relay that can ask who is calling.
// The command needs ServerEnv, and has our copy of the socket as its one extra file.
func (p Private) Supervisor(program, socket string) (*exec.Cmd, error) {
	_ = os.Remove(socket) // That of a supervisor that was killed.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }()
	listener.SetUnlinkOnClose(false)
	file, err := listener.File()
	cmd := exec.Command("/bin/sh", "-c", supervisor, "simlock", program, strconv.Itoa(p.ServerPort), fmt.Sprint(p.ADBPort-1, ",", p.ADBPort))
	cmd.ExtraFiles = []*os.File{file}
	return cmd, err
}

// ServerEnv changes an environment into one in which a server looks for no device by itself.
func ServerEnv(env []string) []string {
	return append(slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return strings.HasPrefix(entry, "ADB_") || strings.HasPrefix(entry, "ANDROID_")
	}), "ADB_EMU=0", "ADB_USB=0", "ADB_MDNS=0")
}

// Environment leads adb to the emulator. The numeric address keeps a client from starting a
// server of its own there, which would find the user's phones and emulators.
func (p Private) Environment() map[string]string {
	return map[string]string{
		"ANDROID_SERIAL":             Serial(p.ADBPort),
		"ANDROID_ADB_SERVER_PORT":    strconv.Itoa(p.ServerPort),
		"ANDROID_ADB_SERVER_ADDRESS": "127.0.0.1",
		"SIMLOCK_EMULATOR_ADB_PORT":  strconv.Itoa(p.ADBPort),
	}
}

// PrivateIn undoes Environment.
func PrivateIn(environment map[string]string) (p Private) {
	p.ServerPort, _ = strconv.Atoi(environment["ANDROID_ADB_SERVER_PORT"])
	p.ADBPort, _ = strconv.Atoi(environment["SIMLOCK_EMULATOR_ADB_PORT"])
	return p
}
