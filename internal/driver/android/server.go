package android

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/proc"
)

const (
	revivalPause = 500 * time.Millisecond
	// serverSocket is relative to the machine's folder, whose path may be too long for a socket.
	serverSocket = tempName + "/adb.sock"
)

// listen takes the machine's server port if it has one that is free, or else the next in rotation.
func (e *emulators) listen(m *machine) (net.Listener, error) {
	for range serverPorts {
		if m.ServerPort != 0 && m.ServerPort != userServerPort {
			if listener, err := net.Listen("tcp4", string(m.adb())); err == nil {
				return listener, nil
			}
		}
		port, err := e.serverPorts.Next()
		if err != nil {
			return nil, fmt.Errorf("%w, or change drivers.android.adbServerPort", err)
		}
		m.ServerPort = port
	}
	return nil, fmt.Errorf("found no port for an adb server from %d up; change drivers.android.adbServerPort", e.serverPorts.First)
}

// serve hands a listener over to a new supervisor.
func (e *emulators) serve(m *machine, listener net.Listener) (proc.Ref, error) {
	defer func() { _ = listener.Close() }()
	socket, err := listener.(*net.TCPListener).File()
	if err != nil {
		return proc.Ref{}, err
	}
	defer func() { _ = socket.Close() }()
	self, err := driver.OwnProgram()
	if err != nil {
		return proc.Ref{}, err
	}
	argv := m.private().Apart(self, e.sdk.adb, serverSocket, e.host.Config().Drivers.AllowOtherUsers)
	return m.server().start(argv, e.sdk.env, socket)
}

// keepServer keeps the supervisor running and the emulator announced to it, until ctx ends.
// Without the supervisor the port may be a stranger's, who must not be told of the emulator.
func (e *emulators) keepServer(ctx context.Context, m *machine) {
	for ctx.Err() == nil {
		if alive, _ := m.server().alive(); alive {
			serving, stopped := context.WithCancel(ctx)
			var keeper sync.WaitGroup
			keeper.Go(func() { m.adb().Keep(serving, m.adbPort()) })
			_ = m.server().wait(ctx) // If we cannot look, we look again.
			stopped()
			keeper.Wait()
		}
		if !await.Pause(ctx, revivalPause) {
			return
		}
		if err := e.revive(ctx, m); err != nil {
			e.host.Log.Debug("An adb server could not be started again", "serial", m.serial(), "error", err)
		}
	}
}

func (e *emulators) revive(ctx context.Context, m *machine) error {
	e.revival.Lock()
	defer e.revival.Unlock()
	if alive, err := m.Emulator.Alive(); !alive {
		return err
	}
	if alive, err := m.server().alive(); alive || err != nil {
		return err
	}
	if err := m.server().kill(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp4", string(m.adb()))
	if err == nil {
		_, err = e.serve(m, listener)
	}
	return err
}

// adbKey returns the user's adb key, and first makes one as any adb server would.
// A template trusts the key that it was booted with, so the key must exist before it.
func (e *emulators) adbKey(ctx context.Context) ([]byte, error) {
	leave, err := e.keygen.Alone(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	path := filepath.Join(e.sdk.home, ".android", "adbkey")
	if !exists(path) {
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return nil, err
		}
		// Not to be cancelled, since half a key would break the user's own adb.
		if output, err := e.sdk.run(context.WithoutCancel(ctx), driver.Env{}, e.sdk.adb, "keygen", path); err != nil {
			return nil, fmt.Errorf("adb keygen: %w: %s", err, driver.LastLines(output))
		}
	}
	return os.ReadFile(path)
}
