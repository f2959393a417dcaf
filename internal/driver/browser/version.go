package browser

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"sync/atomic"

	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/proc"
)

// versionCache saves asking Chrome for its version, which takes as long as a grant should.
type versionCache struct {
	turn           driver.Gate
	build, version string
	// A launcher, such as a snap's, stays the same through an upgrade. Only a browser that starts then tells of it.
	started    atomic.Value
	wasStarted any
}

// noteStart takes what a browser that has just started calls itself.
func (c *versionCache) noteStart(product string) { c.started.Store(versionPattern.FindString(product)) }

var versionPattern = regexp.MustCompile(`\d+(\.\d+){2,3}`)

func (c *versionCache) get(ctx context.Context, host driver.Host) (string, error) {
	leave, err := c.turn.Alone(ctx)
	if err != nil {
		return "", err
	}
	defer leave()
	executable, err := findExecutable(host)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(executable)
	if err != nil {
		return "", err
	}
	build, started := executable+info.ModTime().String(), c.started.Load()
	if build != c.build || started != c.wasStarted && started != c.version {
		ctx, cancel := context.WithTimeout(ctx, driver.ToolTimeout)
		defer cancel()
		cmd := exec.CommandContext(ctx, executable, "--version")
		var output bytes.Buffer
		cmd.Env, cmd.Stdout, cmd.Stderr = host.Env, &output, io.Discard
		err := proc.Collect(cmd, cmd.Run)
		version := versionPattern.Find(output.Bytes())
		if version == nil {
			return "", fmt.Errorf("`%s --version` gave no version (%v); repair it, or set drivers.browser.executable", executable, cmp.Or[any](err, "it exited normally"))
		}
		c.build, c.version = build, string(version)
	}
	c.wasStarted = started
	return c.version, nil
}
