package drivertest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/simlock/simlock/internal/must"
)

// Vanish takes a folder from under a running device. It leaves a link that leads nowhere, or the device would make the folder again.
func Vanish(t testing.TB, dir string) {
	t.Helper()
	for os.Symlink("/nowhere/at/all", dir) != nil {
		must.Succeed(t, os.Rename(dir, filepath.Join(t.TempDir(), "moved")))
	}
}
