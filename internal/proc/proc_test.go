package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/must"
)

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func expectAlive(t *testing.T, ref Ref, want bool) {
	t.Helper()
	if alive, err := ref.Alive(); alive != want || err != nil {
		t.Fatalf("Alive(%v) = %t, %v; want %t", ref, alive, err, want)
	}
}

// withChild is a script whose child ignores SIGTERM, and writes its own pid to the file "child".
const withChild = `sh -c 'trap "" TERM; echo $$ >pid; mv pid child; exec sleep 600' & wait`

func childIn(t *testing.T, dir string) Ref {
	t.Helper()
	var pid int
	must.Succeed(t, await.Until(patient(t), time.Millisecond, func() (bool, error) {
		text, _ := os.ReadFile(filepath.Join(dir, "child"))
		_, err := fmt.Sscan(string(text), &pid)
		return err == nil, nil
	}))
	child, err := Find(pid)
	must.Succeed(t, err)
	t.Cleanup(func() { _ = child.Signal(syscall.SIGKILL) })
	return child
}

func launchIn(dir, script string) Launch {
	return Launch{
		Argv: []string{"sh", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")},
		Dir: dir, Log: filepath.Join(dir, "log"), Record: filepath.Join(dir, "record"),
	}
}

func TestNoProgramRunsBeforeItsRecordIsWritten(t *testing.T) {
	t.Setenv("SECRET", "leaked")
	dir := t.TempDir()
	launch := launchIn(dir, `test -s record && echo "recorded$SECRET"`)
	ref, err := launch.Start()
	must.Succeed(t, err)
	must.Succeed(t, ref.Wait(patient(t)))
	log, _ := os.ReadFile(launch.Log)
	if recorded, err := Recorded(launch.Record); recorded != ref || string(log) != "recorded\n" {
		t.Errorf("the record is %v (%v), and the log %q", recorded, err, log)
	}
	launch.Record = filepath.Join(dir, "missing", "record")
	if _, err := launch.Start(); err == nil {
		t.Error("a program was started without a record")
	}
	if ref, err := Recorded(launch.Record); ref != (Ref{}) || err != nil {
		t.Errorf("a missing record reads as %v, %v", ref, err)
	}
}

func TestEveryWayOfEndingTakesTheChildToo(t *testing.T) {
	for name, end := range map[string]func(Ref) error{
		"KillGroup":     func(r Ref) error { return r.KillGroup(patient(t)) },
		"StopTree":      func(r Ref) error { r.StopTree(10 * time.Millisecond); return nil },
		"its own death": func(r Ref) error { return r.Signal(syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			leader, err := launchIn(dir, withChild).Start()
			must.Succeed(t, err)
			child := childIn(t, dir)

			earlier := Ref{PID: leader.PID, Start: "an earlier process with this pid"}
			must.Succeed(t, errors.Join(end(earlier), earlier.Wait(patient(t))))
			brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			if leader.Wait(brief) == nil {
				t.Fatal("a process ended in place of another with its pid")
			}
			must.Succeed(t, errors.Join(end(leader), leader.Wait(patient(t)), child.Wait(patient(t))))
		})
	}
}

func TestGroupThatOutlivedItsLeaderIsSweptOnlyInItsOwnFolder(t *testing.T) {
	dir := t.TempDir()
	cmd := exec.Command("sh", "-c", withChild) // Not launched by us, as if by a daemon that is gone.
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setsid: true}
	must.Succeed(t, cmd.Start())
	leader, err := Find(cmd.Process.Pid)
	must.Succeed(t, err)
	child := childIn(t, dir)
	must.Succeed(t, cmd.Process.Kill())
	_ = cmd.Wait()

	must.Succeed(t, errors.Join(leader.KillGroup(patient(t)), leader.KillGroupIn(patient(t), t.TempDir()), Ref{}.KillGroupIn(patient(t), ".")))
	expectAlive(t, child, true)
	must.Succeed(t, leader.KillGroupIn(patient(t), dir))
	expectAlive(t, child, false)
}

func TestAllowedEnvDropsSecretsLeasesAndShims(t *testing.T) {
	for _, name := range []string{"GITHUB_TOKEN", "RUNNER_TRACKING_ID", "ANDROID_SERIAL", "SIMLOCK_LEASE_ID"} {
		t.Setenv(name, "leaked")
	}
	t.Setenv("PATH", "/home/"+ShimDirName+":node_modules/.bin::/usr/bin")
	if env := AllowedEnv(); !slices.Contains(env, "PATH=/usr/bin") || strings.Contains(strings.Join(env, " "), "leaked") {
		t.Errorf("environment = %q", env)
	}
}

func TestATethersScratchFolderGoesWithIt(t *testing.T) {
	scratch, cmd := filepath.Join(t.TempDir(), "a folder"), exec.Command("sleep", "600")
	must.Succeed(t, os.MkdirAll(filepath.Join(scratch, "inside"), 0o700))
	cut, err := StartTethered(cmd, scratch)
	must.Succeed(t, err)
	cut()
	_ = cmd.Wait()
	left, err := os.ReadDir(filepath.Dir(scratch))
	must.Succeed(t, err)
	must.Equal(t, "the command's status, and what is left", [2]int{Status(cmd), len(left)}, [2]int{137, 0})
}
