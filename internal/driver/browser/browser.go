// Package browser leases headless Chrome: one process and one fresh profile for each device.
package browser

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/proc"
)

const (
	bootTimeout = 60 * time.Second
	profileSize = 64 << 20
)

type browsers struct {
	host      driver.Host
	root      driver.Root
	ports     *driver.Ports
	version   versionCache
	baselines driver.Baselines
}

// Open is the platform's driver.Opener.
func Open(_ context.Context, host driver.Host) (driver.Driver, error) {
	executable, err := findExecutable(host)
	if err != nil {
		return nil, err
	}
	root, err := driver.OpenRoot(host, api.Browser, rootPath(host, executable))
	if err != nil {
		return nil, err
	}
	ports := &driver.Ports{File: filepath.Join(root.Path, "port.json"), First: 21000, Last: 26999, Scatter: true}
	return &browsers{host: host, root: root, ports: ports, baselines: driver.Baselines{Root: root}}, nil
}

func (b *browsers) Root() driver.Root { return b.root }

func (b *browsers) Guess() api.Durations { return api.Durations{Create: 5, Boot: 400, Destroy: 50} }

// files names what one device has on disk.
type files struct{ dir, profile, log, record, temp string }

func (b *browsers) files(d api.Device) files {
	dir := b.root.Dir(d.ID)
	return files{
		dir: dir, profile: filepath.Join(dir, profileDir), log: filepath.Join(dir, "chrome.log"), record: filepath.Join(dir, "process.json"),
		// Chrome puts a socket in its TMPDIR, so that path must be short whatever the root's is.
		temp: "/tmp/simlock-" + strings.ReplaceAll(filepath.Base(dir), "-", ""),
	}
}

func (b *browsers) Create(ctx context.Context, d api.Device) (api.Instance, error) {
	err := b.root.NeedSpace(profileSize, "a browser profile")
	if err == nil && d.Spec.Baseline != "" {
		err = b.copyBaseline(ctx, d)
	}
	if err != nil {
		return api.Instance{}, err
	}
	return api.Instance{DriverDeviceID: d.ID}, b.files(d).ownDownloads()
}

func (b *browsers) Boot(ctx context.Context, d api.Device) (api.Instance, error) {
	port, err := b.ports.Next()
	if err != nil {
		return api.Instance{}, err
	}
	return b.start(ctx, d, port)
}

func (b *browsers) Recover(ctx context.Context, d api.Device) (api.Instance, error) {
	if err := b.Shutdown(ctx, d); err != nil {
		return api.Instance{}, err
	}
	if _, err := os.Stat(b.files(d).profile); errors.Is(err, fs.ErrNotExist) {
		return api.Instance{}, fmt.Errorf("%w: its profile was deleted", driver.ErrLost)
	}
	port, err := strconv.Atoi(d.Address[strings.LastIndexByte(d.Address, ':')+1:])
	if err != nil || !proc.PortComesFree(ctx, port) {
		return b.Boot(ctx, d)
	}
	return b.start(ctx, d, port)
}

func (b *browsers) Verify(ctx context.Context, d api.Device) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if err := b.running(d); err != nil {
		return err
	}
	open, err := pages(ctx, d.Address)
	if err == nil && (len(open) != 1 || open[0].URL != blankPage) {
		err = errors.New("something has opened a page in it")
	}
	return err
}

func (b *browsers) Probe(ctx context.Context, d api.Device) (api.Condition, error) {
	f := b.files(d)
	if _, err := os.Stat(f.dir); errors.Is(err, fs.ErrNotExist) {
		return api.Missing, b.root.Validate()
	}
	if _, err := os.Stat(f.profile); errors.Is(err, fs.ErrNotExist) {
		return api.Erased, nil
	}
	process, err := b.process(d)
	if err != nil {
		return "", err
	}
	if alive, err := process.Alive(); !alive {
		return api.Stopped, err
	}
	answerCtx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if _, err := pages(answerCtx, d.Address); err != nil {
		return api.Hung, ctx.Err()
	}
	return api.Running, nil
}

func (b *browsers) Watch(ctx context.Context, d api.Device) error {
	process, err := b.process(d)
	if err != nil {
		return err
	}
	return process.Wait(ctx)
}

func (b *browsers) Shutdown(ctx context.Context, d api.Device) error {
	process, err := b.process(d)
	if err == nil {
		err = process.KillGroupIn(ctx, b.files(d).dir)
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(b.files(d).temp)
}

func (b *browsers) Destroy(ctx context.Context, d api.Device) error {
	if err := b.Shutdown(ctx, d); err != nil {
		return err
	}
	return os.RemoveAll(b.files(d).dir)
}
