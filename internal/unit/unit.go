// Package unit installs the daemon as a launchd agent or a systemd user unit.
package unit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/home"
	"github.com/simlock/simlock/internal/proc"
)

// signature marks a file as ours to replace or remove.
const signature = "Written by simlock daemon install"

// Unit is one service, and the manager's commands for it.
type Unit struct {
	Path string
	text []byte
	// memo is the file that remembers configHome, if that is not the usual one.
	memo, configHome string
	// check fails if the manager is out of reach. stop may fail, for a service that is not loaded.
	check, stop, reload []string
	// prepare clears the way for start.
	prepare, start []string
	// disable undoes prepare, where removing the file does not.
	disable []string
	// wake starts the daemon of a service that is installed, unless it runs.
	wake []string
	// unfit says why the manager could never start the service.
	unfit error
	// unloading is how long start may fail because the manager is still letting go of the service that was stopped.
	unloading time.Duration
}

// daemon is what a service runs.
type daemon struct {
	userHome, executable string
	env                  []string
	// suffix tells the services of several homes apart.
	suffix string
}

// ForThisUser describes the service for the current home, with the tools that this shell finds.
func ForThisUser() (Unit, error) {
	h, err := home.Find("")
	if err != nil {
		return Unit{}, err
	}
	d := daemon{env: append(proc.AllowedEnv(), home.Variable+"="+string(h))}
	if d.userHome, err = os.UserHomeDir(); err != nil {
		return Unit{}, err
	}
	if d.executable, err = stableExecutable(); err != nil {
		return Unit{}, err
	}
	if string(h) != filepath.Join(d.userHome, ".simlock") {
		d.suffix = fmt.Sprintf("-%.4x", sha256.Sum256([]byte(h)))
	}
	if runtime.GOOS == "darwin" {
		return launchd(d, os.Getuid())
	}
	// Whoever looks for the unit later may not have the XDG_CONFIG_HOME of whoever installed it.
	memo := h.File("service.dir")
	remembered, _ := os.ReadFile(memo)
	configHome := cmp.Or(string(remembered), os.Getenv("XDG_CONFIG_HOME"))
	u := systemd(d, configHome)
	u.memo, u.configHome = memo, configHome
	return u, nil
}

// stableExecutable prefers the link on PATH, which outlasts an upgrade that moves its target.
func stableExecutable() (string, error) {
	self, err := os.Executable()
	if onPath, missing := exec.LookPath("simlock"); err == nil && missing == nil {
		ours, _ := os.Stat(self)
		if theirs, err := os.Stat(onPath); err == nil && os.SameFile(ours, theirs) {
			return onPath, nil
		}
	}
	return self, err
}

// Install calls makeWay, and unless that fails writes the service and starts it.
func (u Unit) Install(ctx context.Context, makeWay func() error) error {
	if _, err := u.installed(); err != nil || u.unfit != nil {
		return cmp.Or(err, u.unfit)
	}
	if err := run(ctx, u.check); err != nil {
		return fmt.Errorf("%w; log in as this user first, or have your own supervisor run `simlock daemon run`", err)
	}
	if err := makeWay(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(u.Path), 0o755); err != nil {
		return err
	}
	if err := renameio.WriteFile(u.Path, u.text, 0o600, renameio.WithTempDir(filepath.Dir(u.Path))); err != nil {
		return err
	}
	if u.configHome != "" {
		if err := os.WriteFile(u.memo, []byte(u.configHome), 0o600); err != nil {
			return err
		}
	}
	_ = run(ctx, u.stop)
	if err := run(ctx, u.prepare); err != nil {
		return err
	}
	giveUp := time.Now().Add(u.unloading)
	return await.Until(ctx, 250*time.Millisecond, func() (bool, error) {
		err := run(ctx, u.start)
		if err != nil && time.Now().Before(giveUp) {
			return false, nil
		}
		return true, err
	})
}

// Installed reports whether the service's file is there, and is ours.
func (u Unit) Installed() bool {
	installed, _ := u.installed()
	return installed
}

// Wake has the manager start the daemon, unless it runs.
func (u Unit) Wake(ctx context.Context) error { return run(ctx, u.wake) }

// Uninstall stops the service and removes it. With none installed it does nothing.
func (u Unit) Uninstall(ctx context.Context) error {
	if installed, err := u.installed(); !installed {
		return err
	}
	// Were the manager out of reach, the service would run on with no file to find it by.
	if err := run(ctx, u.reload); err != nil {
		return fmt.Errorf("%w; log in as this user first", err)
	}
	_ = run(ctx, u.disable)
	// The file goes before the daemon, or a command could wake the service again. A link has gone already.
	if err := os.Remove(u.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, _ = run(ctx, u.stop), os.Remove(u.memo) // Most have none.
	return run(ctx, u.reload)
}

func (u Unit) installed() (bool, error) {
	text, err := os.ReadFile(u.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err == nil && !bytes.Contains(text, []byte(signature)):
		return false, fmt.Errorf("%s was not written by Simlock; move it away first", u.Path)
	}
	return err == nil, err
}

func run(ctx context.Context, argv []string) error {
	if len(argv) == 0 {
		return nil
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	if os.Getenv("XDG_RUNTIME_DIR") == "" { // systemctl finds the manager by it, and neither sudo nor a CI runner's service sets it.
		cmd.Env = append(os.Environ(), fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", os.Getuid()))
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("`%s` failed: %w: %.300s", strings.Join(argv, " "), err, bytes.TrimSpace(output))
	}
	return nil
}
