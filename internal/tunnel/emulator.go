package tunnel

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/adb"
	"github.com/simlock/simlock/internal/proc"
	"github.com/simlock/simlock/internal/sameuser"
)

// ADBCommand confines a call of this machine's adb to an emulator that Bring has returned.
func ADBCommand(here api.Granted, args []string) (api.Command, error) {
	program, err := findADB()
	if err != nil {
		return api.Command{}, err
	}
	if args, err = adb.PrivateIn(here.Environment).Confine(args); err != nil {
		return api.Command{}, api.Errorf(api.PassthroughRefused, "%v", err).With(api.Fields{"tool": "adb"})
	}
	return api.Command{Command: program, Args: args, Env: here.Environment, Unset: here.Shell.Unset}, nil
}

func findADB() (string, error) {
	home, _ := os.UserHomeDir()
	if program, err := exec.LookPath("adb"); err == nil {
		return program, nil
	}
	for _, sdk := range []string{os.Getenv("ANDROID_HOME"), os.Getenv("ANDROID_SDK_ROOT"), home + "/Library/Android/sdk", home + "/Android/Sdk"} {
		if program, err := exec.LookPath(filepath.Join(sdk, "platform-tools", "adb")); err == nil && filepath.IsAbs(program) {
			return program, nil
		}
	}
	return "", api.Errorf(api.NoDriver, "a remote emulator needs adb on this machine, and there is none on PATH or in ANDROID_HOME; "+
		"install it with `apt install adb` or `brew install android-platform-tools`")
}

// bringEmulator stands in for the emulator on two ports, and runs an adb server that knows only those.
func (c *Channel) bringEmulator(ctx context.Context) (server adb.Private, err error) {
	program, err := findADB()
	if err != nil {
		return server, err
	}
	console, device, err := listenPair()
	if err != nil {
		return server, err
	}
	c.forward(console.private(sameuser.Forbidden), Console, nil)
	c.forward(device.private(sameuser.Forbidden), ADB, nil)
	server, kill, err := c.serveADB(program, device.number)
	if err != nil {
		return server, err
	}
	keeping, stop := context.WithCancel(c.ctx)
	impatient := context.AfterFunc(ctx, stop)
	wait, err := adb.Share(keeping, adb.Local(server.ServerPort), server.ADBPort)
	impatient()
	c.background(func() {
		defer stop()
		if <-c.ctx.Done(); wait != nil {
			wait()
		}
		kill()
	})
	if err != nil {
		return server, api.Errorf(api.RemoteUnreachable, "the emulator did not come up on this machine: %v; check the network, and that %s runs", err, program)
	}
	return server, nil
}

// serveADB starts a server for the emulator on a port, and relays this user's clients to it.
func (c *Channel) serveADB(program string, adbPort int) (server adb.Private, kill func(), err error) {
	port, err := listen(0)
	if err != nil {
		return server, nil, err
	}
	dir, err := os.MkdirTemp("/tmp", "simlock-adb-") // TMPDIR may be too long for a socket.
	socket := filepath.Join(dir, "socket")
	c.serve(port.private(adb.Refusal), func(conn net.Conn) { adb.Relay(conn, socket) })
	if err != nil {
		return server, nil, err
	}
	server = adb.Private{ServerPort: port.number, ADBPort: adbPort}
	cmd, err := server.Supervisor(program, socket)
	if err != nil {
		return server, nil, errors.Join(err, os.RemoveAll(dir))
	}
	defer func() { _ = cmd.ExtraFiles[0].Close() }()
	cmd.Env, cmd.Dir = adb.ServerEnv(proc.AllowedEnv()), "/"
	cut, err := proc.StartTethered(cmd, dir)
	return server, func() { cut(); _ = cmd.Wait() }, err
}

// listenPair takes an even port and the next, as an emulator does.
func listenPair() (console, device *loopback, err error) {
	for range portAttempts {
		if console, err = listen(0); err != nil {
			break
		}
		if device, err = listen(console.number ^ 1); err != nil {
			console.close()
		} else if console.number < device.number {
			return console, device, nil
		} else {
			return device, console, nil
		}
	}
	return nil, nil, err
}
