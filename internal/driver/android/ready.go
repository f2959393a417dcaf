package android

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/simlock/simlock/internal/adb"
	"github.com/simlock/simlock/internal/await"
)

// awaitAttached waits until the emulator has proved to be ours, and its server has it online.
func (e *emulators) awaitAttached(ctx context.Context, m *machine) error {
	if err := retry(ctx, func() error { return e.proveOurs(ctx, m) }); err != nil {
		return fmt.Errorf("its console did not prove to be ours (%w)", err)
	}
	connected := time.Now()
	return retry(ctx, func() error {
		state, err := m.state(ctx)
		switch {
		case err != nil || state == adb.Online:
			return err
		case state == "":
			connected = time.Now()
			// The emulator may announce itself only once, or too early.
			return errors.Join(errors.New("adb does not list it"), m.adb().Announce(ctx, m.adbPort()))
		case state == "unauthorized":
			return fmt.Errorf("it is unauthorized, so it does not trust the key in %s/.android/adbkey", e.sdk.home)
		case time.Since(connected) > e.atMost(answerLimit):
			// The guest may be slow, or the connection stuck. A new one costs a slow guest nothing.
			_ = m.adb().DropOffline(ctx)
		}
		return fmt.Errorf("adb lists it as %s", state)
	})
}

// state is what the machine's server says of the emulator, or "".
func (m *machine) state(ctx context.Context) (string, error) {
	states, err := m.adb().Devices(ctx)
	return states[m.serial()], err
}

// check is a guest command, and a judge that says what is wrong with its output, or "".
type check struct {
	command string
	problem func(output string) string
}

// awaitUsable waits for each part of Android in turn. A snapshot has the properties set
// already, so after a restore only the later checks mean anything.
func (e *emulators) awaitUsable(ctx context.Context, m *machine, kind bootKind) error {
	checks := []check{
		{"getprop sys.boot_completed; getprop init.svc.bootanim", bootProblem},
		{"pm path android", packagesProblem},
		{"service list", servicesProblem},
	}
	if kind != fromUsedDisk && !m.Headless && !m.Prepared {
		checks = append(checks, check{"dumpsys window", focusProblem})
	}
	for _, c := range checks {
		err := retry(ctx, func() error {
			output, err := e.shell(ctx, m, c.command)
			if problem := c.problem(output); err == nil && problem != "" {
				return errors.New(problem)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func bootProblem(properties string) string {
	if values := strings.Join(strings.Fields(properties), " "); values == "1" || values == "1 stopped" {
		return ""
	}
	return "Android has not finished booting"
}

func packagesProblem(path string) string {
	if strings.Contains(path, "package:") {
		return ""
	}
	return "the package manager does not answer"
}

func servicesProblem(list string) string {
	words := strings.Fields(list)
	for _, service := range []string{"activity", "package", "window", "input"} {
		if !slices.Contains(words, service+":") {
			return "the " + service + " service is missing"
		}
	}
	return ""
}

// focusProblem matters because input that arrives before the launcher raises a dialog that stays.
func focusProblem(windows string) string {
	// The present state comes last. After an ANR, a dump of that moment can come before it.
	focus := lineWith(windows[max(0, strings.LastIndex(windows, "mCurrentFocus=Window")):], "mCurrentFocus=Window")
	lower := strings.ToLower(focus)
	if strings.Contains(lower, "launcher") && !strings.Contains(lower, "not responding") && !strings.Contains(lower, "application error") {
		return ""
	}
	return fmt.Sprintf("the launcher does not have the focus (%q)", focus)
}

// retry calls attempt until it succeeds, meets a stranger or runs out of ctx. It then returns the
// last failure that ctx did not cause. It slows as it goes, to leave a slow guest its CPU.
func retry(ctx context.Context, attempt func() error) (last error) {
	await.Eventually(ctx, func() bool {
		err := attempt()
		over := err == nil || errors.Is(err, errStranger)
		if over || last == nil || ctx.Err() == nil {
			last = err
		}
		return over
	})
	return last
}
