package android

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/proc"
)

// bootKind says what an emulator starts from.
type bootKind int

const (
	fromSnapshot bootKind = iota
	fromCleanDisk
	fromUsedDisk // Its holder may have locked the screen or replaced the launcher.
)

const (
	snapshotName = "clean"
	portAttempts = 3
	// staggerLimit keeps one start that is stuck from holding up the others for long.
	staggerLimit = 10 * time.Second
)

var (
	errExited       = errors.New("the emulator exited")
	errServerExited = errors.New("the adb server exited")
	errTimedOut     = errors.New("the boot timed out")
)

// start returns once the emulator is usable. It keeps the machine's ports if they are free.
// When it fails, nothing is left running.
func (e *emulators) start(ctx context.Context, m *machine, kind bootKind) error {
	leave, err := e.boots.Enter(ctx, func() int { return e.host.Config().WarmPool.MaxConcurrentBoots })
	if err != nil {
		return err
	}
	defer leave()
	for attempt := 1; ; attempt++ {
		if err = e.startOnce(ctx, m, kind); err == nil {
			return nil
		}
		cleanup, cancel := driver.Afterwards(ctx)
		failed := e.stop(cleanup, m)
		cancel()
		if failed != nil || !m.lostPorts(err) || attempt == portAttempts || ctx.Err() != nil {
			return errors.Join(err, failed)
		}
		m.ConsolePort = 0
	}
}

// lostPorts reports whether a start lost the race for its ports. Such an emulator either runs on
// unreachable or exits, and the winner may be gone already: even a look for free ports takes them.
func (m *machine) lostPorts(err error) bool {
	return errors.Is(err, errStranger) || errors.Is(err, errPortsTaken) || m.ConsolePort != 0 && !proc.PortsFree(m.ConsolePort, 2)
}

func (e *emulators) startOnce(ctx context.Context, m *machine, kind bootKind) error {
	attached := func() {}
	if m.ReadOnly {
		// Instances that start together race on the AVD's files, and lose their snapshot.
		leave, err := e.readOnlyStarts.Alone(ctx)
		if err != nil {
			return err
		}
		attached = sync.OnceFunc(leave)
		defer attached()
		defer time.AfterFunc(staggerLimit, attached).Stop()
	}
	if err := e.launch(ctx, m, kind); err != nil {
		return err
	}

	booting, abort := context.WithCancelCause(ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer abort(nil)
	for cause, p := range map[error]program{errExited: m.emulator(), errServerExited: m.server()} {
		watchers.Go(func() {
			if p.wait(booting) == nil {
				abort(cause)
			}
		})
	}
	defer time.AfterFunc(e.bootTimeout(), func() { abort(errTimedOut) }).Stop()

	err := e.awaitAttached(booting, m)
	if attached(); err == nil {
		watchers.Go(func() { m.adb().Keep(booting, m.adbPort()) })
		err = e.awaitUsable(booting, m, kind)
	}
	switch cause := context.Cause(booting); {
	case err == nil || cause == nil:
		return err
	case errors.Is(cause, errExited):
		return exitError(m.emulator().readLog())
	case errors.Is(cause, errServerExited):
		return fmt.Errorf("%s cannot run a server: %s; to mend it: %s", e.sdk.adb, driver.LastLines(m.server().readLog()), e.sdk.installCommand("platform-tools"))
	case errors.Is(cause, errTimedOut):
		return fmt.Errorf("the emulator was not usable after %v: %w; its log ends %s; on a slow machine, raise android.bootTimeoutMs",
			e.bootTimeout(), err, driver.LastLines(m.emulator().readLog()))
	default:
		return cause
	}
}

// launch starts the server, and then the emulator that announces itself to it.
func (e *emulators) launch(ctx context.Context, m *machine, kind bootKind) (err error) {
	quiet := e.quiet(ctx, m.dir)
	temp := m.temp()
	if err := errors.Join(context.Cause(ctx), os.MkdirAll(temp, 0o700), m.AVD.removeStaleLocks()); err != nil {
		return err
	}
	if m.ConsolePort == 0 || !proc.PortsFree(m.ConsolePort, 2) {
		if m.ConsolePort, err = e.consolePorts.Next(); err != nil {
			return err
		}
	}
	listener, err := e.listen(m)
	if err != nil {
		return err
	}
	if m.Server, err = e.serve(m, listener); err != nil {
		return err
	}

	// Android Studio finds running emulators through XDG_RUNTIME_DIR.
	env := e.sdk.env.With(crashDatabase(m.dir)...).With("ANDROID_AVD_HOME="+string(m.AVD), "ANDROID_TMP="+temp, "XDG_RUNTIME_DIR="+temp)
	for name, value := range m.environment() {
		env = append(env, name+"="+value)
	}
	m.ID = rand.Text()
	m.Emulator, err = m.emulator().start(slices.Concat([]string{e.sdk.emulator}, m.arguments(kind), quiet), env)
	return err
}

// arguments has the same window, audio and graphics flags for every kind of boot, as snapshots require.
func (m *machine) arguments(kind bootKind) []string {
	args := []string{
		"-avd", avdName, "-id", m.ID, "-port", strconv.Itoa(m.ConsolePort),
		"-no-window", "-no-audio", "-no-boot-anim", "-gpu", m.GPU, "-no-snapshot-save",
	}
	if m.ReadOnly {
		args = append(args, "-read-only")
	}
	if kind == fromSnapshot {
		return append(args, "-snapshot", snapshotName)
	}
	return append(args, "-no-snapshot-load")
}

// quiet returns the flags that prevent consent dialogs, as far as this build knows them:
// an unknown flag is fatal.
func (e *emulators) quiet(ctx context.Context, dir string) []string {
	_, build := e.sdk.emulatorBuild()
	if flags, ok := e.quietFlags.Load(build); ok {
		return flags.([]string)
	}
	help, _ := e.sdk.run(ctx, crashDatabase(dir), e.sdk.emulator, "-help") // If it cannot run, the start will say why.
	var flags []string
	words := strings.Fields(help)
	for _, flag := range [][]string{{"-no-metrics"}, {"-crash-report-mode", "never"}} {
		if slices.Contains(words, flag[0]) {
			flags = append(flags, flag...)
		}
	}
	if slices.Contains(words, "-avd") && ctx.Err() == nil {
		e.quietFlags.Store(build, flags)
	}
	return flags
}
