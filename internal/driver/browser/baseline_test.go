package browser

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/driver/drivertest"
	"github.com/simlock/simlock/internal/must"
)

func TestCopyOfABaselineOwesNothingToItsSource(t *testing.T) {
	t.Parallel()
	b := drivertest.Open(t, Open, drivertest.NewHost(t, "{}")).(*browsers)
	source := drivertest.Boot(t, b, anyBrowser)
	source.Spec.OSVersion = "100.0.1.2" // As if Chrome were upgraded after the save.
	drivertest.Save(t, b, source, "app@1")

	d := drivertest.Record(t, b, api.Want{Platform: api.Browser, Baseline: "app@1", OSVersion: source.Spec.OSVersion})
	_, err := b.Create(t.Context(), d)
	must.Succeed(t, err)
	f := b.files(d)
	if left, _ := filepath.Glob(filepath.Join(f.profile, "Singleton*")); len(left) > 0 {
		t.Errorf("the copy has %q", left)
	}
	preferences, err := os.ReadFile(preferencesFile(f.profile))
	must.Succeed(t, err)
	if text := string(preferences); strings.Contains(text, source.ID) || !strings.Contains(text, filepath.Join(f.dir, "Downloads")) {
		t.Errorf("its downloads are not its own: %s", text)
	}

	d.Spec.OSVersion = "99.0.1.2"
	if _, err := b.Create(t.Context(), d); api.CodeOf(err) != api.BaselineStale {
		t.Errorf("Create after a downgrade = %v", err)
	}
}
