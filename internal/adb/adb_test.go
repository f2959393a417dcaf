package adb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"
)

// The Android driver's tests run this package against the real adb.

const (
	hello  = "\x01\x05\x00\x00\x00hello"
	oops   = "\x02\x04\x00\x00\x00oops"
	exited = "\x03\x01\x00\x00\x00"
)

func TestShellNeedsAnExitStatus(t *testing.T) {
	if output, err := readShell(strings.NewReader(hello + oops + hello + exited + "\x00")); string(output) != "hellohello" || err != nil {
		t.Errorf("got %q, %v", output, err)
	}
	if _, err := readShell(strings.NewReader(oops + exited + "\x07")); err == nil || err.Error() != `exit status 7: "oops"` {
		t.Errorf("a failed command gave %v", err)
	}
	for _, frames := range []string{"", hello, hello[:7], hello + exited} {
		if _, err := readShell(strings.NewReader(frames)); !errors.Is(err, ErrVanished) {
			t.Errorf("%q gave %v, want ErrVanished", frames, err)
		}
	}
}

// scripted is a server whose side of each request is played by the test.
func scripted(t *testing.T) (server Server, next func(wait time.Duration) (string, net.Conn)) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return Server(listener.Addr().String()), func(wait time.Duration) (string, net.Conn) {
		_ = listener.SetDeadline(time.Now().Add(wait))
		conn, err := listener.Accept()
		if err != nil {
			return "", nil
		}
		t.Cleanup(func() { _ = conn.Close() })
		service, _ := readString(conn)
		return service, conn
	}
}

func TestKeepAnnouncesUntilListedAndThenRests(t *testing.T) {
	server, next := scripted(t)
	stopped := make(chan struct{})
	go func() { server.Keep(t.Context(), 10001); close(stopped) }()
	t.Cleanup(func() { <-stopped })
	expect := func(want string) net.Conn {
		t.Helper()
		service, conn := next(10 * time.Second)
		if service != want {
			t.Fatalf("the server was asked %q, want %q", service, want)
		}
		return conn
	}

	tracker := expect("host:track-devices")
	_, _ = io.WriteString(tracker, "OKAY0000")
	_ = expect("host:emulator:10001").Close() // Lost.
	second := expect("host:emulator:10001")
	_ = send(tracker, "emulator-10000\tdevice\n")
	_ = second.Close()
	for extra := 0; ; extra++ {
		service, conn := next(300 * time.Millisecond)
		if conn == nil {
			break
		}
		if _ = conn.Close(); extra > 1 { // One or two may have crossed the list.
			t.Fatalf("the server is still asked %q", service)
		}
	}
	_ = tracker.Close()
	expect("host:track-devices")
}

func TestSilentServerEndsWithTheContext(t *testing.T) {
	server, _ := scripted(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := server.Shell(ctx, "emulator-10000", "true"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Shell = %v", err)
	}
}

func FuzzAnswers(f *testing.F) {
	for _, seed := range []string{hello + exited + "\x00", oops, "OKAY0016emulator-10000\tdevice\n", "FAIL000edevice offline", "HTTP/1.1 400"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if output, err := readShell(bytes.NewReader(data)); err == nil && (len(output) > len(data) || !bytes.Contains(data, []byte{frameExit})) {
			t.Errorf("%q gave the output %q", data, output)
		}
		conn := struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(data), io.Discard}
		if err := request(conn, "host:devices"); (err == nil) != bytes.HasPrefix(data, []byte("OKAY")) {
			t.Errorf("%q gave %v", data, err)
		}
		if list, err := readString(conn); err == nil && !bytes.Contains(bytes.ToLower(data), fmt.Appendf(nil, "%04x", len(list))) {
			t.Errorf("%q gave the list %q", data, list)
		}
		parseDevices(string(data))
	})
}

func TestOnlyItsOwnEmulatorsAnnouncementOutlivesARefusal(t *testing.T) {
	server, next := scripted(t)
	p := Private{ServerPort: int(netip.MustParseAddrPort(string(server)).Port()), ADBPort: 10001}
	for _, asked := range []string{"0013host:emulator:10003", "0009host:kill"} {
		if answer := p.refuseButHearEmulator(asked, "not you"); answer != "FAIL0007not you" {
			t.Errorf("%s got %q", asked, answer)
		}
	}
	go p.refuseButHearEmulator("0013host:emulator:10001", "")
	if service, _ := next(time.Minute); service != "host:emulator:10001" {
		t.Errorf("the server was asked %q", service)
	}
}
