package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/devtools"
	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/proc"
)

const (
	blankPage = "about:blank"
	// unseenFeatures are nothing that a page can see. The omnibox's popups take a renderer, and two thirds of the CPU
	// of a start. On macOS, Chrome copies its whole bundle at each start, and a killed one leaves that copy behind.
	unseenFeatures = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,MacAppCodeSignClone"
)

// start launches Chrome with its endpoints on port, and waits for its first page.
func (b *browsers) start(ctx context.Context, d api.Device, port int) (api.Instance, error) {
	executable, err := findExecutable(b.host)
	if err != nil {
		return api.Instance{}, err
	}
	f := b.files(d)
	process, err := b.launch(f, arguments(executable, d.Spec, f.profile), port)
	if err != nil {
		return api.Instance{}, err
	}
	address := "http://127.0.0.1:" + strconv.Itoa(port)
	if err := b.awaitPage(ctx, process, address); err != nil {
		return api.Instance{}, fmt.Errorf("%s %w; its log ends: %s", executable, err, driver.LastLines(readLog(f.log)))
	}
	data, err := json.Marshal(process)
	return api.Instance{
		DriverDeviceID: d.ID, Address: address, DriverData: data,
		Environment: map[string]string{"SIMLOCK_CDP_URL": address, "PLAYWRIGHT_MCP_CDP_ENDPOINT": address},
	}, err
}

// launch hands the port over already bound, so no stranger can answer on it while the browser lives.
func (b *browsers) launch(f files, chrome []string, port int) (proc.Ref, error) {
	self, err := driver.OwnProgram()
	if err != nil {
		return proc.Ref{}, err
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return proc.Ref{}, fmt.Errorf("another program took port %d: %w", port, err)
	}
	argv, inherited, err := devtools.Beside(self, chrome, listener, b.host.Config().Drivers.AllowOtherUsers)
	for _, file := range inherited {
		defer func() { _ = file.Close() }()
	}
	if err := errors.Join(err, listener.Close(), os.Mkdir(f.temp, 0o700), f.forgetTabs()); err != nil {
		return proc.Ref{}, err
	}
	return proc.Launch{
		Argv: argv, Files: inherited,
		// A home of its own keeps certificates, crash dumps and caches from passing between leases.
		Env: b.host.Env.With("HOME="+f.dir, "TMPDIR="+f.temp),
		Dir: f.dir, Log: f.log, Record: f.record,
	}.Start()
}

func arguments(executable string, spec api.Spec, profile string) []string {
	argv := []string{
		executable, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-default-browser-check",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-features=" + unseenFeatures,
		"--use-mock-keychain", "--password-store=basic", // No prompt for the user's keychain, and no use of it.
		"--restore-last-session",                        // Without it, session cookies are deleted at every exit and start.
		"--disable-blink-features=AutomationControlled", // The pipe would set navigator.webdriver, which some sign-in pages refuse.
		"--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		argv = append(argv, "--no-sandbox") // Chrome will not start as root with it.
	}
	return append(append(argv, modelFlags(spec)...), blankPage)
}

func (b *browsers) awaitPage(ctx context.Context, process proc.Ref, address string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, bootTimeout, fmt.Errorf("had no page after %v", bootTimeout))
	defer cancel()
	return await.Until(ctx, 5*time.Millisecond, func() (bool, error) {
		self, err := identify(ctx, address) // It waits for the browser's first answer.
		if alive, err := process.Alive(); !alive {
			return false, errors.Join(errors.New("exited while starting"), err)
		}
		if errors.Is(err, errRefused) {
			return false, err
		} else if err != nil {
			return false, nil
		}
		b.version.noteStart(self.Browser)
		open, err := pages(ctx, address)
		return err == nil && len(open) > 0, nil
	})
}

// running fails for a browser that has ended, whose port may be a stranger's by now.
func (b *browsers) running(d api.Device) error {
	process, err := b.process(d)
	if err != nil {
		return err
	}
	if alive, err := process.Alive(); !alive {
		return errors.Join(errors.New("the browser is not running; try again once it has recovered"), err)
	}
	return nil
}

// process prefers the record on disk, which is never behind, but does without it.
func (b *browsers) process(d api.Device) (proc.Ref, error) {
	process, err := proc.Recorded(b.files(d).record)
	if process.PID == 0 && len(d.DriverData) > 0 {
		err = json.Unmarshal(d.DriverData, &process)
	}
	return process, err
}

// readLog returns the start of a log, where Chrome says how its start went.
func readLog(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(io.LimitReader(file, 256<<10))
	return string(text)
}
