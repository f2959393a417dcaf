package adb

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"

	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/sameuser"
)

// Command is the hidden command that calls Main.
const Command = "adb-server"

const anyUser = "any-user"

// Apart is the command that runs the server and its relay in a process of their own, which needs
// ServerEnv, and a listener on ServerPort as descriptor 3. simlock is this program.
func (p Private) Apart(simlock, program, socket string, allowOtherUsers bool) []string {
	audience := "same-user"
	if allowOtherUsers {
		audience = anyUser
	}
	return []string{simlock, Command, program, socket, strconv.Itoa(p.ADBPort), audience}
}

// Main is the process of Apart, with the arguments that it gave. It returns when the supervisor gives up.
func Main(program, socket, adbPort, audience string) error {
	port := os.NewFile(3, "port")
	listener, err := net.FileListener(port)
	number, numberErr := strconv.Atoi(adbPort)
	if err := errors.Join(err, numberErr, port.Close()); err != nil {
		return err
	}
	p := Private{ServerPort: listener.Addr().(*net.TCPAddr).Port, ADBPort: number}
	supervisor, err := p.Supervisor(program, socket)
	if err != nil {
		return err
	}
	if audience != anyUser {
		listener = sameuser.Only(listener, p.refuseButHearEmulator, sameuser.DaemonRemedy)
	}
	go await.Connections(listener, func(conn net.Conn) { Relay(conn, socket) })
	supervisor.Stdout, supervisor.Stderr = os.Stdout, os.Stderr
	return supervisor.Run()
}

// Relay leads a client to the server on a Unix socket, until either hangs up. adb has no use for a half-close.
func Relay(client net.Conn, socket string) {
	server, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// Refusal words a reason as a server would, so that adb prints it.
func Refusal(_, why string) string { return "FAIL" + framed(why) }

// refuseButHearEmulator repeats the emulator's announcement of itself, which is nobody's, since it hangs up at once.
func (p Private) refuseButHearEmulator(asked, why string) string {
	if asked == framed(announcement(p.ADBPort)) {
		_ = Local(p.ServerPort).Announce(context.Background(), p.ADBPort) // Any announcement can be lost.
	}
	return Refusal(asked, why)
}
