package guest

import (
	"context"
	"math"
	"time"

	"github.com/simlock/simlock/e2e/standin/droid"
	"github.com/simlock/simlock/internal/await"
)

const (
	ms    = time.Millisecond
	never = time.Duration(math.MaxInt64)
)

// schedule says how long after its start the guest reaches each stage.
type schedule struct {
	adb, bootCompleted, packages, services, launcher time.Duration
}

func coldSchedule() schedule {
	return schedule{adb: 100 * ms, bootCompleted: 200 * ms, packages: 280 * ms, services: 340 * ms, launcher: 400 * ms}
}

// restoreSchedule has boot_completed set at once, because it is in the snapshot.
func restoreSchedule() schedule {
	return schedule{adb: 20 * ms, packages: 100 * ms, services: 100 * ms, launcher: 100 * ms}
}

func (s schedule) withFaults(host Host, spec Spec) schedule {
	if host.Hit(droid.SlowBoot) {
		s = schedule{10 * s.adb, 10 * s.bootCompleted, 10 * s.packages, 10 * s.services, 10 * s.launcher}
	}
	if host.Hit(droid.NeverBoots) || spec.CannotBoot {
		s = schedule{s.adb, never, never, never, never}
	}
	if host.Hit(droid.StaysOffline) || spec.Offline {
		s.adb = never
	}
	return s
}

// AwaitBootCompleted reports whether the boot completed before the guest stopped.
func (g *Guest) AwaitBootCompleted() bool {
	return g.await(g.ctx, g.schedule.bootCompleted)
}

func (g *Guest) reached(stage time.Duration) bool {
	return time.Since(g.started) >= stage
}

func (g *Guest) await(ctx context.Context, stage time.Duration) bool {
	return await.Pause(ctx, stage-time.Since(g.started))
}
