package browser

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/driver"
)

// baseline is the record of a saved profile.
type baseline struct {
	Version string `json:"version"`
}

func (b *browsers) Save(ctx context.Context, d api.Device, id string) error {
	profile := b.files(d).profile
	return b.baselines.Save(ctx, id, profileSize+driver.TreeBytes(profile), func(dir string) (any, error) {
		if err := b.quit(ctx, d); err != nil {
			return nil, fmt.Errorf("close the browser: %w", err)
		}
		return baseline{d.Spec.OSVersion}, copyProfile(ctx, profile, filepath.Join(dir, profileDir))
	})
}

func (b *browsers) DropBaseline(ctx context.Context, id string) error {
	return b.baselines.Drop(ctx, id)
}

// quit ends Chrome in the one way that writes fresh cookies. SIGTERM does not.
func (b *browsers) quit(ctx context.Context, d api.Device) error {
	ctx, cancel := context.WithTimeoutCause(ctx, driver.ToolTimeout, fmt.Errorf("it still runs after %v", driver.ToolTimeout))
	defer cancel()
	if err := b.running(d); err != nil {
		return err
	}
	self, err := identify(ctx, d.Address)
	if err != nil {
		return err
	}
	if _, err := ask(ctx, self.WebSocketDebuggerURL, "Browser.close"); err != nil && !errors.Is(err, errNoAnswer) { // It may hang up first.
		return err
	}
	if err := b.Watch(ctx, d); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	return b.Shutdown(ctx, d)
}

// copyBaseline gives a new device the profile that its spec names.
func (b *browsers) copyBaseline(ctx context.Context, d api.Device) error {
	var saved baseline
	dir, err := b.baselines.Open(d.Spec.Baseline, &saved)
	if err != nil {
		return err
	}
	// Chrome migrates an older profile, but discards the parts of a newer one that it cannot read.
	if driver.CompareVersions(saved.Version, d.Spec.OSVersion) > 0 {
		return driver.Stale(d.Spec.Baseline, "it was saved by Chrome %s, and this is the older %s", saved.Version, d.Spec.OSVersion)
	}
	source := filepath.Join(dir, profileDir)
	if err := b.root.NeedSpace(profileSize+driver.TreeBytes(source), "a copy of a baseline"); err != nil {
		return err
	}
	if _, err := readPreferences(source); err != nil {
		return driver.Stale(d.Spec.Baseline, "its profile is damaged (%v)", err)
	}
	return copyProfile(ctx, source, b.files(d).profile)
}

// copyProfile leaves out Chrome's locks, since those are links.
func copyProfile(ctx context.Context, source, target string) error {
	return driver.CopyTree(ctx, source, target, nil, nil)
}
