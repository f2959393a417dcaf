package android

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/simlock/simlock/internal/adb"
	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/proc"
)

// sdk is an Android SDK, and the environment in which its programs run.
type sdk struct {
	root, emulator, adb string
	// home is the user's, so that our adb servers, the emulators and a holder's own tools
	// agree on the adb key and on the console's token.
	home string
	env  driver.Env
}

// findSDK takes the first root that is complete, or else says what the first that exists lacks.
func findSDK(host driver.Host) (sdk, error) {
	home := cmp.Or(host.Env.Get("HOME"), host.Home)
	var missing error
	for _, root := range []string{
		host.Env.Get("ANDROID_HOME"), host.Env.Get("ANDROID_SDK_ROOT"),
		filepath.Join(home, "Library", "Android", "sdk"), filepath.Join(home, "Android", "Sdk"),
	} {
		if !filepath.IsAbs(root) || !exists(root) {
			continue
		}
		s := sdk{root: root, home: home, emulator: filepath.Join(root, "emulator", "emulator"), adb: filepath.Join(root, "platform-tools", "adb")}
		if err := cmp.Or(s.need(s.emulator), s.need(s.adb)); err != nil {
			missing = cmp.Or(missing, err)
			continue
		}
		s.env = driver.Env(adb.ServerEnv(host.Env)).With("HOME="+home, "ANDROID_HOME="+root, "ANDROID_SDK_ROOT="+root)
		return s, nil
	}
	return sdk{}, cmp.Or[error](missing, &driver.Missing{
		Code: "no-android-sdk", Problem: "no Android SDK is in ANDROID_HOME, ANDROID_SDK_ROOT or Android Studio's usual place (a service learns of one at `simlock daemon install`)",
		Remedy: "export ANDROID_HOME=/path/to/sdk && simlock daemon stop",
	})
}

func (s sdk) need(program string) error {
	if _, err := exec.LookPath(program); err == nil {
		return nil
	}
	name := filepath.Base(program)
	return &driver.Missing{
		Code: "no-" + name, Problem: fmt.Sprintf("the Android SDK in %s has no %s", s.root, name),
		Remedy: s.installCommand(filepath.Base(filepath.Dir(program))),
	}
}

// installCommand is what a user types to add a package to this SDK.
func (s sdk) installCommand(id string) string {
	return fmt.Sprintf("sdkmanager --sdk_root='%s' --install '%s'", s.root, id)
}

// manager returns the newest sdkmanager, or "".
func (s sdk) manager() string {
	entries, _ := os.ReadDir(filepath.Join(s.root, "cmdline-tools"))
	var folders []string
	for _, entry := range entries {
		folders = append(folders, entry.Name())
	}
	// An update can land in latest-2, beside the latest that it replaces.
	latest := func(folder string) bool { return strings.HasPrefix(folder, "latest") }
	slices.SortFunc(folders, func(a, b string) int {
		return cmp.Or(trueFirst(latest(a), latest(b)), driver.CompareVersions(b, a), strings.Compare(b, a))
	})
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(s.root, "cmdline-tools", folder, "bin", "sdkmanager")); err == nil {
			return path
		}
	}
	return s.env.LookPath("sdkmanager")
}

// emulatorBuild returns the emulator's version, which may be "", and a text that changes with every update.
func (s sdk) emulatorBuild() (version, build string) {
	properties, _ := readProperties(filepath.Join(s.root, "emulator", "source.properties"))
	version = properties["Pkg.Revision"]
	return version, version + " " + properties["Pkg.BuildId"] + " " + stamp(s.emulator)
}

// run returns all that a short-lived program prints.
func (s sdk) run(ctx context.Context, env driver.Env, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, driver.ToolTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	var output strings.Builder
	cmd.Env, cmd.Stdout, cmd.Stderr = s.env.With(env...), &output, &output
	err := proc.Collect(cmd, cmd.Run) // The emulator's crash handler can keep the pipe open.
	return output.String(), err
}

// hostABI names the only images that run here at speed, and the emulator's word for their CPU.
func hostABI() (abi, cpu string) {
	if runtime.GOARCH == "arm64" {
		return "arm64-v8a", "arm64"
	}
	return "x86_64", "x86_64"
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
