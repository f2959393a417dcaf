package guest

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/simlock/simlock/e2e/standin/droid"
	"github.com/simlock/simlock/e2e/standin/droid/adbd"
	"github.com/simlock/simlock/internal/await"
)

// The kinds of frame in version 2 of the shell protocol.
const (
	frameStdin      = 0
	frameStdout     = 1
	frameStderr     = 2
	frameExit       = 3
	frameCloseStdin = 4
)

func (g *Guest) banner() string {
	p := g.properties()
	return fmt.Sprintf("device::ro.product.name=%s;ro.product.model=%s;ro.product.device=%s;features=shell_v2,cmd",
		p["ro.product.name"], p["ro.product.model"], p["ro.product.device"])
}

func (g *Guest) open(server *adbd.Conn, service string) adbd.Handler {
	g.host.Record("adb", service)
	frozen := g.host.Hit(droid.FrozenGuest)
	for frozen || g.Paused() {
		if !await.Pause(server.Context(), 20*ms) {
			return nil
		}
	}

	head, argument, _ := strings.Cut(service, ":")
	options := strings.Split(head, ",")
	switch options[0] {
	case "shell", "exec":
		if options[0] == "shell" && g.host.Hit(droid.VanishMidShell) {
			return func(*adbd.Stream) error { g.restartADB(); return nil }
		}
		if slices.Contains(options, "v2") {
			return g.framedShell(argument, slices.Contains(options, "pty"))
		}
		return func(s *adbd.Stream) error {
			g.runShell(s.Context(), argument, stdio{s, s, s})
			return nil
		}
	case "sync":
		return g.serveSync
	case "tcp":
		return g.forward(argument)
	case "reverse":
		return say(g.configureReverse(server, argument))
	case "root", "unroot":
		return g.switchUser(options[0] == "root")
	case "reboot":
		return func(*adbd.Stream) error { g.host.Reboot(); return nil }
	}
	return nil
}

func say(text string) adbd.Handler {
	return func(s *adbd.Stream) error {
		_, err := io.WriteString(s, text)
		return err
	}
}

func (g *Guest) switchUser(root bool) adbd.Handler {
	if root && g.spec.PlayStore {
		return say("adbd cannot run as root in production builds\n")
	}
	var wasRoot bool
	g.update(func() { wasRoot, g.root = g.root, root })
	text := "restarting adbd as root\n"
	switch {
	case root && wasRoot:
		return say("adbd is already running as root\n")
	case !root && !wasRoot:
		return say("adbd not running as root\n")
	case !root:
		text = "restarting adbd as non root\n"
	}
	return func(s *adbd.Stream) error {
		defer g.restartADB()
		return say(text)(s)
	}
}

func (g *Guest) framedShell(script string, terminal bool) adbd.Handler {
	return func(s *adbd.Stream) error {
		stdin, feed := io.Pipe()
		defer func() { _ = stdin.Close() }()
		go func() { feed.CloseWithError(copyStdinFrames(feed, s)) }()

		streams := stdio{stdin, frameWriter{s, frameStdout}, frameWriter{s, frameStderr}}
		if terminal {
			streams.err = streams.out
		}
		status := g.runShell(s.Context(), script, streams)
		_, err := frameWriter{s, frameExit}.Write([]byte{byte(status)})
		return err
	}
}

func copyStdinFrames(stdin io.Writer, frames io.Reader) error {
	for {
		var header struct {
			Kind   byte
			Length uint32
		}
		if err := binary.Read(frames, binary.LittleEndian, &header); err != nil || header.Kind == frameCloseStdin {
			return err
		}
		target := io.Discard
		if header.Kind == frameStdin {
			target = stdin
		}
		if _, err := io.CopyN(target, frames, int64(header.Length)); err != nil {
			return err
		}
	}
}

type frameWriter struct {
	w    io.Writer
	kind byte
}

func (f frameWriter) Write(p []byte) (int, error) {
	header := binary.LittleEndian.AppendUint32([]byte{f.kind}, uint32(len(p)))
	if _, err := f.w.Write(append(header, p...)); err != nil {
		return 0, err
	}
	return len(p), nil
}
