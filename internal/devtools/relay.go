// Package devtools serves a browser's DevTools endpoints in Chrome's place. Chrome's own port would let any user of the machine
// read this one's files, so Chrome gets a pipe, and a small process beside it shares that among this user's clients.
package devtools

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"syscall"

	"github.com/simlock/simlock/internal/sameuser"
)

// Command is the hidden command that calls Main.
const Command = "devtools"

const anyUser = "any-user"

// beside starts the relay and then becomes the browser, which so leads the process group.
// Each keeps only its own descriptors, and ends when the other does.
const beside = `"$1" ` + Command + ` "$2" 3<&- 4>&- &
shift 2
exec "$@" 5<&- 6>&- 7<&-`

// Beside returns a command that runs a browser with the relay on listener, and the files that are to be its descriptors 3 and up.
// simlock is this program. The caller closes the files, even after an error.
func Beside(simlock string, browser []string, listener *net.TCPListener, allowOtherUsers bool) (argv []string, files []*os.File, err error) {
	audience := "same-user"
	if allowOtherUsers {
		audience = anyUser
	}
	browserIn, relayOut, inErr := os.Pipe()
	relayIn, browserOut, outErr := os.Pipe()
	port, portErr := listener.File()
	return slices.Concat([]string{"/bin/sh", "-c", beside, "simlock", simlock, audience}, browser, []string{"--remote-debugging-pipe"}),
		[]*os.File{browserIn, browserOut, relayIn, relayOut, port}, errors.Join(inErr, outErr, portErr)
}

// Main is the relay that Beside starts, with the argument that it gave. It returns when the browser has ended.
func Main(audience string) error {
	listener, err := net.FileListener(os.NewFile(7, "port"))
	if err != nil {
		return err
	}
	if audience != anyUser {
		listener = sameuser.Only(listener, sameuser.Forbidden, sameuser.DaemonRemedy)
	}
	return serve(listener, os.NewFile(5, "from the browser"), os.NewFile(6, "to the browser"))
}

func serve(listener net.Listener, from io.Reader, to io.Writer) error {
	browser := newPipe(to)
	ended := make(chan error, 2)
	go func() { ended <- browser.read(from) }()
	go func() {
		// For the order of the tabs. Until the browser answers, connections wait in the listener's queue.
		_, err := browser.call(context.Background(), "Target.setDiscoverTargets", params{"discover": true})
		if err == nil {
			err = http.Serve(listener, (&endpoints{browser: browser, id: rand.Text()}).handler())
		}
		ended <- err
	}()
	err := <-ended
	browser.hangUp()
	if errors.Is(err, syscall.EPIPE) { // The browser has ended, and its own last words are to end the log.
		return nil
	}
	return err
}
