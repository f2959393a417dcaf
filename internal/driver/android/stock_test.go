package android

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/simlock/simlock/internal/adb"
	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/driver/drivertest"
	"github.com/simlock/simlock/internal/must"
)

// stock is what labs share, since making it is most of the work of a test.
var stock struct {
	dir           string
	key, template sync.Once
}

func TestMain(m *testing.M) {
	// The driver starts its own program as the relay, which here is the test.
	if args := os.Args[1:]; len(args) == 5 && args[0] == adb.Command {
		log.Fatal(adb.Main(args[1], args[2], args[3], args[4]))
	}
	// These tests mostly wait, so run more of them at once than there are CPUs, unless told to run one.
	flag.Parse()
	if given := flag.Lookup("test.parallel").Value.(flag.Getter).Get().(int); given > 1 && given < 12 {
		_ = flag.Set("test.parallel", "12")
	}
	var err error
	if stock.dir, err = os.MkdirTemp("", "android-stock"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(stock.dir) }()
	m.Run()
}

// giveKey spares a home the making of an RSA key.
func giveKey(t *testing.T, home string) {
	dir := filepath.Join(stock.dir, "key")
	stock.key.Do(func() {
		must.Succeed(t, os.Mkdir(dir, 0o700))
		must.Succeed(t, exec.Command("adb", "keygen", filepath.Join(dir, "adbkey")).Run())
	})
	must.Succeed(t, driver.CopyTree(t.Context(), dir, filepath.Join(home, ".android"), plainCopy, nil))
}

// stocked gives the lab a copy of a small phone's template, for a test that is not about building one.
func (l *lab) stocked() *lab {
	d := drivertest.Record(l.t, l, smallPhone)
	built, config, err := l.planTemplate(l.t.Context(), d.Spec)
	must.Succeed(l.t, err)
	key := built.Key
	built.Dir = filepath.Join(stock.dir, "template")
	stock.template.Do(func() { must.Succeed(l.t, l.buildTemplate(l.t.Context(), built, config)) })
	must.Succeed(l.t, driver.ReadJSON(filepath.Join(built.Dir, templateFile), &built))

	_, err = l.templates.Use(l.t.Context(), key, d.ID, func(ctx context.Context, dir string) error {
		copied := built
		copied.Dir, copied.Key = dir, key
		return errors.Join(
			avdHomeIn(dir).copyFrom(ctx, avdHomeIn(built.Dir), built.Target, plainCopy),
			driver.WriteJSON(filepath.Join(dir, templateFile), copied))
	})
	must.Succeed(l.t, errors.Join(err, l.templates.Release(l.t.Context(), d.ID)))
	return l
}
