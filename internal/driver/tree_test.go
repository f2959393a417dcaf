package driver_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/simlock/simlock/internal/driver"
)

func TestCopyTreeKeepsRunsOfZeros(t *testing.T) {
	source, target, zeros := t.TempDir(), t.TempDir(), make([]byte, 3<<20)
	image := slices.Concat(zeros, []byte("data"), zeros)
	if err := os.WriteFile(filepath.Join(source, "disk"), image, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := driver.CopyTree(t.Context(), source, target, nil, nil); err != nil {
		t.Fatal(err)
	}
	if copied, err := os.ReadFile(filepath.Join(target, "disk")); !bytes.Equal(copied, image) {
		t.Errorf("the copy has %d bytes (%v), and differs from its source of %d", len(copied), err, len(image))
	}
}
