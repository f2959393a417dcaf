package unit

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"howett.net/plist"
)

var awkward = daemon{
	userHome: "/Users/ana", executable: "/Users/ana/R&D <100%>/simlock", suffix: "-1a2b",
	env: []string{`PATH=/opt/a=b:/opt/"c"`, "SIMLOCK_HOME=/Users/ana/50% off"},
}

func TestTheLaunchAgentRestartsOnlyACrashAndLeavesDevicesRunning(t *testing.T) {
	agent, err := launchd(awkward, 501)
	if err != nil {
		t.Fatal(err)
	}
	var got map[string]any
	if _, err := plist.Unmarshal(agent.text, &got); err != nil {
		t.Fatal(err)
	}
	const label, path = "dev.simlock.daemon-1a2b", "/Users/ana/Library/LaunchAgents/dev.simlock.daemon-1a2b.plist"
	for key, want := range map[string]any{
		"Label":                label,
		"ProgramArguments":     []any{awkward.executable, "daemon", "run"},
		"EnvironmentVariables": map[string]any{"PATH": `/opt/a=b:/opt/"c"`, "SIMLOCK_HOME": "/Users/ana/50% off"},
		"RunAtLoad":            true,
		"KeepAlive":            map[string]any{"SuccessfulExit": false},
		"AbandonProcessGroup":  true,
		"ExitTimeOut":          uint64(30),
	} {
		if !reflect.DeepEqual(got[key], want) {
			t.Errorf("%s = %v, want %v", key, got[key], want)
		}
	}
	commands := [][]string{agent.stop, agent.start, agent.wake}
	if want := [][]string{{"launchctl", "bootout", "gui/501/" + label}, {"launchctl", "bootstrap", "gui/501", path}, {"launchctl", "kickstart", "gui/501/" + label}}; agent.Path != path || !reflect.DeepEqual(commands, want) {
		t.Errorf("the agent at %s has the commands %q, want %q", agent.Path, commands, want)
	}
}

// After a bootout, launchd refuses the same label until it has let go of it. It refuses a disabled one for good.
func TestTheLaunchAgentIsInstalledOverOneThatIsDisabledAndStillUnloading(t *testing.T) {
	dir := t.TempDir()
	const standIn = `#!/bin/sh
case $1 in
bootout) : >"$0.unloading" ;;
enable) : >"$0.enabled" ;;
bootstrap) if rm "$0.unloading" || [ ! -e "$0.enabled" ]; then echo "Bootstrap failed: 5: Input/output error"; exit 5; fi; : >"$0.loaded" ;;
esac`
	if err := os.WriteFile(filepath.Join(dir, "launchctl"), []byte(standIn), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	agent, err := launchd(daemon{userHome: dir}, 501)
	if err == nil {
		err = agent.Install(t.Context(), func() error { return nil })
	}
	if _, unloaded := os.Stat(filepath.Join(dir, "launchctl.loaded")); err != nil || unloaded != nil {
		t.Errorf("install: %v; the agent: %v", err, unloaded)
	}
}

func TestTheSystemdUnitQuotesWhatSystemdWouldExpand(t *testing.T) {
	text := string(systemd(awkward, "").text)
	for _, line := range []string{
		`ExecStart="/Users/ana/R&D <100%%>/simlock" daemon run`,
		`Environment="PATH=/opt/a=b:/opt/\"c\""`,
		`Environment="SIMLOCK_HOME=/Users/ana/50%% off"`,
	} {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("%s is missing from:\n%s", line, text)
		}
	}
}

func TestSomebodyElsesFileIsNeitherReplacedNorRemoved(t *testing.T) {
	theirs := Unit{Path: filepath.Join(t.TempDir(), "simlock.service")}
	if err := os.WriteFile(theirs.Path, []byte("[Unit]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	installErr, uninstallErr := theirs.Install(t.Context(), func() error { return nil }), theirs.Uninstall(t.Context())
	if text, _ := os.ReadFile(theirs.Path); installErr == nil || uninstallErr == nil || string(text) != "[Unit]\n" {
		t.Errorf("install: %v; uninstall: %v; the file has %q", installErr, uninstallErr, text)
	}
}

func TestNoDaemonIsStoppedForAProgramThatSystemdRefuses(t *testing.T) {
	for _, executable := range []string{"/home/o'neil/simlock", `/opt/"a"/simlock`, `/opt/a\b/simlock`, "/opt/a\nb/simlock"} {
		service := systemd(daemon{executable: executable}, t.TempDir())
		service.check = nil
		err := service.Install(t.Context(), func() error { return errors.New("the daemon was stopped") })
		if err == nil || !strings.Contains(err.Error(), "move ") {
			t.Errorf("%q: %v", executable, err)
		}
	}
}

func TestAServiceThatCannotBeStoppedKeepsItsFile(t *testing.T) {
	t.Setenv("PATH", t.TempDir()) // No systemctl answers.
	service := systemd(awkward, t.TempDir())
	if err := errors.Join(os.MkdirAll(filepath.Dir(service.Path), 0o700), os.WriteFile(service.Path, service.text, 0o600)); err != nil {
		t.Fatal(err)
	}
	err := service.Uninstall(t.Context())
	if installed, _ := service.installed(); err == nil || !installed {
		t.Errorf("uninstall: %v; the file is still there: %t", err, installed)
	}
}
