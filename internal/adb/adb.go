// Package adb makes the few requests of an adb server that Simlock needs, over its socket.
//
// Unlike the adb program, it never starts or replaces a server, and it tells a command that
// ended from a device that vanished. Only its context limits how long a call waits.
package adb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
)

// Online is the only state in which a device takes commands.
const Online = "device"

// Server is the host:port of an adb server.
type Server string

// Local is the server on a loopback port.
func Local(port int) Server { return Server("127.0.0.1:" + strconv.Itoa(port)) }

// Serial is what every server calls the emulator whose adb port is given.
func Serial(adbPort int) string { return "emulator-" + strconv.Itoa(adbPort-1) }

// Devices returns the state of each device, by serial.
func (s Server) Devices(ctx context.Context) (map[string]string, error) {
	list, err := s.query(ctx, "host:devices")
	return parseDevices(list), err
}

// Announce asks the server to connect to an emulator. Repeats are harmless, and it can be lost.
func (s Server) Announce(ctx context.Context, adbPort int) error {
	return s.talk(ctx, func(conn net.Conn) error {
		if err := send(conn, announcement(adbPort)); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, conn) // Hanging up is the server's whole answer.
		return err
	})
}

func announcement(adbPort int) string { return "host:emulator:" + strconv.Itoa(adbPort) }

// DropOffline closes the connections that are stuck before their handshake.
// An announcement alone never replaces one.
func (s Server) DropOffline(ctx context.Context) error {
	_, err := s.query(ctx, "host:reconnect-offline")
	return err
}

func (s Server) query(ctx context.Context, service string) (answer string, err error) {
	err = s.talk(ctx, func(conn net.Conn) error {
		if err = request(conn, service); err == nil {
			answer, err = readString(conn)
		}
		return err
	})
	return answer, err
}

// talk runs one exchange on a connection that closes when ctx ends.
func (s Server) talk(ctx context.Context, exchange func(net.Conn) error) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", string(s))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err = exchange(conn); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func framed(text string) string { return fmt.Sprintf("%04x%s", len(text), text) }

func send(w io.Writer, service string) error {
	_, err := io.WriteString(w, framed(service))
	return err
}

func request(conn io.ReadWriter, service string) error {
	if err := send(conn, service); err != nil {
		return err
	}
	return readStatus(conn)
}

func readStatus(conn io.Reader) error {
	status := make([]byte, 4)
	if _, err := io.ReadFull(conn, status); err != nil {
		return fmt.Errorf("the adb server hung up: %w", err)
	}
	switch string(status) {
	case "OKAY":
		return nil
	case "FAIL":
		reason, err := readString(conn)
		reason, _, _ = strings.Cut(reason, "\n")
		return errors.Join(errors.New("adb: "+reason), err)
	}
	return fmt.Errorf("the answer %q is not an adb server's", status)
}

func readString(r io.Reader) (string, error) {
	header := make([]byte, 4)
	if _, err := io.ReadFull(r, header); err != nil {
		return "", err
	}
	length, err := strconv.ParseUint(string(header), 16, 16)
	if err != nil {
		return "", fmt.Errorf("the length %q is not an adb server's", header)
	}
	text := make([]byte, length)
	_, err = io.ReadFull(r, text)
	return string(text), err
}

// parseDevices reads the short list, in which only the tab divides: a serial or a state may hold spaces.
func parseDevices(list string) map[string]string {
	states := map[string]string{}
	for line := range strings.Lines(list) {
		if serial, state, ok := strings.Cut(line, "\t"); ok {
			states[serial] = strings.TrimSpace(state)
		}
	}
	return states
}
