package unit

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"howett.net/plist"
)

// Both managers restart a daemon that crashed, and leave one that was stopped alone.

func systemd(d daemon, configHome string) Unit {
	quote := func(text string) string { return strconv.Quote(strings.ReplaceAll(text, "%", "%%")) }
	var environment strings.Builder
	for _, entry := range d.env {
		environment.WriteString("Environment=" + quote(entry) + "\n")
	}
	name := "simlock" + d.suffix + ".service"
	systemctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	var unfit error
	if strings.ContainsAny(d.executable, `"'\`) || strings.ContainsFunc(d.executable, unicode.IsControl) {
		unfit = fmt.Errorf("systemd runs no program whose path has a quote, a backslash or a control character; move %q", d.executable)
	}
	path := filepath.Join(cmp.Or(configHome, filepath.Join(d.userHome, ".config")), "systemd", "user", name)
	return Unit{
		Path: path,
		text: fmt.Appendf(nil, `# %s
[Unit]
Description=Simlock device leases
# The limit would count the starts that commands ask for, too.
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=%s daemon run
%sRestart=on-failure
RestartSec=2
# Leased devices outlive the daemon, and one that runs out of memory must not stop it.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
`, signature, quote(d.executable), environment.String()),
		check: systemctl("show-environment"), stop: systemctl("stop", name), reload: systemctl("daemon-reload"),
		// A reload would forget KillMode with the file, and the stop that follows would kill the devices.
		disable: systemctl("disable", "--no-reload", name),
		// Given a path, systemctl links a file that the manager would not find: its XDG_CONFIG_HOME need not be ours.
		prepare: systemctl("enable", path), start: systemctl("restart", name), wake: systemctl("start", name), unfit: unfit,
	}
}

func launchd(d daemon, uid int) (Unit, error) {
	environment := map[string]string{}
	for _, entry := range d.env {
		name, value, _ := strings.Cut(entry, "=")
		environment[name] = value
	}
	label, domain := "dev.simlock.daemon"+d.suffix, "gui/"+strconv.Itoa(uid)
	text, err := plist.MarshalIndent(map[string]any{
		"Label": label, "Comment": signature,
		"ProgramArguments": []string{d.executable, "daemon", "run"}, "EnvironmentVariables": environment,
		"RunAtLoad": true, "KeepAlive": map[string]bool{"SuccessfulExit": false},
		"AbandonProcessGroup": true,          // Leased devices outlive the daemon.
		"ExitTimeOut":         30,            // The default can be 5 s, too short to destroy the spares.
		"ThrottleInterval":    2,             // A command that starts the service could wait 10 s otherwise.
		"ProcessType":         "Interactive", // Otherwise launchd throttles the devices that it starts.
	}, plist.XMLFormat, "  ")
	path := filepath.Join(d.userHome, "Library", "LaunchAgents", label+".plist")
	return Unit{
		Path: path, text: text,
		check: []string{"launchctl", "print", domain}, stop: []string{"launchctl", "bootout", domain + "/" + label},
		prepare: []string{"launchctl", "enable", domain + "/" + label}, // A label that was once disabled stays so, and cannot be loaded.
		start:   []string{"launchctl", "bootstrap", domain, path}, unloading: 20 * time.Second,
		wake: []string{"launchctl", "kickstart", domain + "/" + label},
	}, err
}
