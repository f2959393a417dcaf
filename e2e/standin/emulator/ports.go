package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/simlock/simlock/e2e/standin/droid"
)

// The range of console ports that the emulator documents.
const firstPort, lastPort = 5554, 5682

// ports has no listeners when the emulator is unreachable.
type ports struct {
	console, adb                   int
	consoleListeners, adbListeners []net.Listener
}

func bindPorts(sdk droid.SDK, flags flags) (ports, error) {
	if !flags.has("-port", "-ports") {
		for port := firstPort; port <= lastPort; port += 2 {
			if p := (ports{console: port, adb: port + 1}); p.listen() == nil {
				return p, nil
			}
		}
		return ports{}, noFreePorts
	}
	p, err := requestedPorts(flags)
	if err != nil {
		return ports{}, err
	}
	if p.console < firstPort || p.console > lastPort {
		logf("WARNING", "Requested adb port (%d) is outside the recommended range", p.adb)
	}
	if sdk.Hit(droid.Unreachable) {
		return p, nil
	}
	if p.listen() != nil {
		return ports{}, noFreePorts
	}
	return p, nil
}

func requestedPorts(flags flags) (ports, error) {
	if text, ok := flags["-port"]; ok {
		console := parsePort(text)
		if console == 0 || console%2 != 0 {
			return ports{}, fatalf("option -port must be followed by an even integer, not '%s'", text)
		}
		return ports{console: console, adb: console + 1}, nil
	}
	console, adb, _ := strings.Cut(flags["-ports"], ",")
	p := ports{console: parsePort(console), adb: parsePort(adb)}
	if p.console == 0 || p.adb == 0 {
		return ports{}, fatalf("option -ports must be followed by two comma separated positive integer numbers")
	}
	return p, nil
}

// parsePort returns 0 for anything but a port.
func parsePort(text string) int {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}

func (p *ports) listen() error {
	var consoleErr, adbErr error
	p.consoleListeners, consoleErr = listenOnLoopback(p.console)
	p.adbListeners, adbErr = listenOnLoopback(p.adb)
	err := errors.Join(consoleErr, adbErr)
	if err != nil {
		for _, listener := range append(p.consoleListeners, p.adbListeners...) {
			_ = listener.Close()
		}
	}
	return err
}

// listenOnLoopback returns what it could bind even when it fails.
func listenOnLoopback(port int) ([]net.Listener, error) {
	v4, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, err
	}
	v6, err := net.Listen("tcp6", fmt.Sprint("[::1]:", port))
	switch {
	case err == nil:
		return []net.Listener{v4, v6}, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return []net.Listener{v4}, err
	}
	return []net.Listener{v4}, nil // The host has no IPv6.
}

func (m *machine) serve(token consoleToken) {
	for _, listener := range m.ports.consoleListeners {
		go accept(listener, func(socket net.Conn) { m.serveConsole(socket, token) })
	}
	for _, listener := range m.ports.adbListeners {
		go accept(listener, func(socket net.Conn) {
			m.adbConnections.Add(1)
			if m.Hit(droid.StuckConnection) {
				_, _ = io.Copy(io.Discard, socket)
			}
			_ = m.currentGuest().Serve(socket) // Servers come and go, and probes send nothing.
		})
	}
}

func accept(listener net.Listener, serve func(net.Conn)) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			logf("ERROR", "No longer listening: %v", err)
			return
		}
		go serve(socket)
	}
}

// Announce tells the adb server to connect. It does so when the guest's adbd
// starts and at no other time, so a server that restarts is never told.
func (m *machine) Announce() {
	server := parsePort(os.Getenv("ANDROID_ADB_SERVER_PORT"))
	if server == 0 {
		// The real emulator falls back on 5037, which is the user's own server.
		logf("WARNING", "ANDROID_ADB_SERVER_PORT is not set, so the stand-in tells no adb server")
		return
	}
	if len(m.ports.adbListeners) == 0 || m.Hit(droid.NoAnnouncement) {
		return
	}
	before := m.adbConnections.Load()
	go func() {
		// For a moment after a drop, the server ignores announcements.
		for range 30 {
			if announce(server, m.ports.adb) != nil {
				return
			}
			time.Sleep(100 * time.Millisecond)
			if m.adbConnections.Load() != before {
				return
			}
		}
	}()
}

func announce(serverPort, adbPort int) error {
	socket, err := net.DialTimeout("tcp4", fmt.Sprint("127.0.0.1:", serverPort), time.Second)
	if err != nil {
		return err
	}
	request := fmt.Sprint("host:emulator:", adbPort)
	_, err = fmt.Fprintf(socket, "%04x%s", len(request), request)
	return errors.Join(err, socket.Close())
}
