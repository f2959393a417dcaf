package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/config"
	"github.com/simlock/simlock/internal/home"
	"github.com/simlock/simlock/internal/unit"
)

const (
	serviceTimeout = 30 * time.Second
	// handOverTimeout outlasts a daemon that is stopping, during which its manager starts no other.
	handOverTimeout = 20 * time.Second
	wakeEvery       = 500 * time.Millisecond
)

func (a *app) install(ctx context.Context) error {
	service, err := unit.ForThisUser()
	if err == nil {
		h, _ := home.Find("") // The unit has found it.
		turn := flock.New(h.LaunchLock())
		defer func() { _ = turn.Close() }()
		err = service.Install(ctx, func() error { return a.makeWayForService(ctx, h, turn) })
	}
	if err == nil {
		err = awaitService(ctx, serviceTimeout)
	}
	if err != nil {
		return api.Errorf(api.ServiceFailed, "cannot install the service: %v", err)
	}
	return a.report(api.Fields{"status": "installed", "path": service.Path}, func(p *page) { p.line("Service installed: %s", service.Path) })
}

// makeWayForService stops a daemon that was started on demand, unless its successor could not start.
// It takes the turn to launch first, or a command would start a rival in the gap.
func (a *app) makeWayForService(ctx context.Context, h home.Home, turn *flock.Flock) error {
	err := cmp.Or(h.Create(), checkSettings())
	if err == nil {
		_, err = turn.TryLockContext(ctx, 5*time.Millisecond)
	}
	if err == nil {
		err = a.stopDaemon(ctx)
	}
	if errors.Is(err, client.ErrNotRunning) {
		return nil
	}
	return err
}

// checkSettings says what a service's daemon would refuse, which its manager does not pass on.
func checkSettings() error {
	h, _ := home.Find("") // The unit has found it.
	var settings *config.Live
	machine, err := config.ThisMachine()
	if err == nil {
		settings, err = config.Open(h.Config(), machine)
	}
	if err == nil && h.IsGateway() {
		_, err = settings.Get().HTTP.On()
	}
	return err
}

// handOverToService reports whether an installed service has started the daemon that a command needs.
// One started beside the service would have nobody to restart it, and would die with that command's cgroup.
func handOverToService(ctx context.Context) bool {
	service, err := unit.ForThisUser()
	if err != nil || !service.Installed() || checkSettings() != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	for service.Wake(ctx) == nil {
		if awaitService(ctx, wakeEvery) == nil {
			return true
		}
	}
	return false
}

// awaitService waits for the service's daemon.
func awaitService(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout,
		fmt.Errorf("its daemon did not answer within %v; `simlock daemon logs` may say why, and `simlock daemon uninstall` removes it", timeout))
	defer cancel()
	return await.Until(ctx, 20*time.Millisecond, func() (bool, error) {
		conn, err := client.Local{}.Dial(ctx)
		if err == nil {
			conn.Close()
		}
		return err == nil, nil
	})
}

func (a *app) uninstall(ctx context.Context) error {
	service, err := unit.ForThisUser()
	if err == nil {
		err = service.Uninstall(ctx)
	}
	if err != nil {
		return api.Errorf(api.ServiceFailed, "cannot remove the service: %v", err)
	}
	return a.report(api.Fields{"status": "uninstalled"}, func(p *page) { p.line("Service uninstalled") })
}
