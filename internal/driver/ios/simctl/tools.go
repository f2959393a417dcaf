// Package simctl runs Xcode's tools within time limits, and reads what they print.
//
// A device set is named by its folder, or by "" for Xcode's own.
package simctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/proc"
)

// Tools is one Xcode.
type Tools struct {
	Xcrun, Xcodebuild string
	// Limit bounds an ordinary call or wait. It is told which, so that a test can cut one short and leave the rest their time.
	Limit func(what string) time.Duration

	env          driver.Env
	developerDir string
}

// Find locates the selected Xcode, or fails with a *driver.Missing.
func Find(ctx context.Context, env driver.Env, limit func(what string) time.Duration) (*Tools, error) {
	t := &Tools{Xcrun: env.LookPath("xcrun"), Limit: limit, env: env}
	if t.Xcrun == "" {
		return nil, &driver.Missing{Code: noXcode.Code, Problem: "xcrun is not on PATH", Remedy: noXcode.Remedy, OnlyOn: "darwin"}
	}
	// On a Mac without developer tools, each call of xcrun opens a window that offers to install them.
	if selector, err := exec.LookPath(filepath.Join(filepath.Dir(t.Xcrun), "xcode-select")); err == nil {
		if _, err := t.Run(ctx, selector, "--print-path"); err != nil {
			return nil, blame(err, &noXcode)
		}
	}
	found, err := t.Run(ctx, t.Xcrun, "--find", "simctl")
	if err != nil {
		return nil, err
	}
	found = strings.TrimSpace(found)
	if dir, ok := strings.CutSuffix(found, "/usr/bin/simctl"); ok {
		t.developerDir = dir
	}
	t.Xcodebuild = cmp.Or(env.LookPath("xcodebuild"), filepath.Join(filepath.Dir(found), "xcodebuild"))
	return t, nil
}

// CheckSetup fails with a *driver.Missing if Xcode still needs something of its user.
func (t *Tools) CheckSetup(ctx context.Context) error {
	if _, err := t.Run(ctx, t.Xcodebuild, "-license", "check"); err != nil {
		return blame(err, &noLicence)
	}
	_, err := t.Run(ctx, t.Xcodebuild, "-checkFirstLaunchStatus")
	return blame(err, &noFirstLaunch)
}

// DeveloperDir is the Xcode that was selected at the start, or "" if it has been removed.
// Calls keep to it, because another Xcode's simctl can restart the service and so stop every device.
func (t *Tools) DeveloperDir() string {
	if _, err := os.Stat(t.developerDir); err != nil {
		return ""
	}
	return t.developerDir
}

func (t *Tools) environment() []string {
	if dir := t.DeveloperDir(); dir != "" {
		return t.env.With("DEVELOPER_DIR=" + dir)
	}
	return append([]string{}, t.env...) // Never nil, which would pass on all of ours.
}

// Within limits ctx, so that its cause reads "<what> after <limit>".
func Within(ctx context.Context, limit time.Duration, what string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s after %v", what, limit))
}

// Simctl calls a subcommand, and returns its standard output.
func (t *Tools) Simctl(ctx context.Context, set string, args ...string) (string, error) {
	return t.Run(ctx, t.Xcrun, simctlArgs(set, args)...)
}

// Boot starts a device. Only ctx limits it, since on a busy host the call itself is slow.
func (t *Tools) Boot(ctx context.Context, set, udid string) error {
	_, err := t.RunLong(ctx, t.Xcrun, simctlArgs(set, []string{"boot", udid})...)
	return err
}

func simctlArgs(set string, args []string) []string {
	if set == "" {
		return slices.Concat([]string{"simctl"}, args)
	}
	return slices.Concat([]string{"simctl", "--set", set}, args)
}

// Run calls a tool within Limit, and returns its standard output.
func (t *Tools) Run(ctx context.Context, tool string, args ...string) (string, error) {
	ctx, cancel := Within(ctx, t.Limit(commandLine(tool, args)), "no answer")
	defer cancel()
	return t.RunLong(ctx, tool, args...)
}

// RunLong is Run for a call that only ctx limits.
func (t *Tools) RunLong(ctx context.Context, tool string, args ...string) (string, error) {
	return t.run(ctx, tool, args, func(cmd *exec.Cmd) error {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		return cmd.Run()
	})
}

// RunTethered is RunLong for a call that must end with the daemon, since the next one would start it again.
func (t *Tools) RunTethered(ctx context.Context, tool string, args ...string) (string, error) {
	return t.run(ctx, tool, args, func(cmd *exec.Cmd) error {
		cut, err := proc.StartTethered(cmd)
		if err != nil {
			return err
		}
		defer cut()
		return cmd.Wait()
	})
}

func commandLine(tool string, args []string) string {
	return filepath.Base(tool) + " " + strings.Join(args, " ")
}

func (t *Tools) run(ctx context.Context, tool string, args []string, execute func(*exec.Cmd) error) (string, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = t.environment(), "/", &stdout, &stderr
	command, err := commandLine(tool, args), proc.Collect(cmd, func() error { return execute(cmd) })
	switch {
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("%s: %w", command, context.Cause(ctx))
	case cmd.ProcessState == nil:
		return "", fmt.Errorf("%s: %w", command, err)
	case !cmd.ProcessState.Success(), strings.Contains(stderr.String(), connectionInvalid):
		// Cut off from its service, simctl may still print a listing: an empty one.
		return "", Failed(command, cmd.ProcessState.ExitCode(), stdout.String()+"\n"+stderr.String())
	}
	return stdout.String(), nil
}

// blame gives a cause to a tool's failure that does not explain itself.
func blame(err error, cause *driver.Missing) error {
	if failure, ok := errors.AsType[*Error](err); ok && failure.Cause == nil {
		failure.Cause = cause
	}
	return err
}
