package proc

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/simlock/simlock/internal/must"
)

func TestOutputIsWholeThoughAStragglerKeepsThePipeOpen(t *testing.T) {
	var both strings.Builder
	cmd := exec.Command("/bin/sh", "-c", "sleep 3600 & echo one; echo two >&2; echo three")
	cmd.Stdout, cmd.Stderr = &both, &both
	must.Succeed(t, Collect(cmd, func() error {
		cut, err := StartTethered(cmd)
		must.Succeed(t, err)
		t.Cleanup(cut)
		return cmd.Wait()
	}))
	must.Equal(t, "output", both.String(), "one\ntwo\nthree\n")
}

func TestOutputIsWholeThoughItWasNotReadInTime(t *testing.T) {
	var got strings.Builder
	o, err := newOutput(&got)
	must.Succeed(t, err)
	past := time.Now().Add(-time.Second)
	must.Succeed(t, o.read.SetReadDeadline(past))
	o.copied <- <-o.copied // The copy has given up.
	_, err = o.write.WriteString("late")
	must.Succeed(t, err)
	o.finish(past)
	must.Equal(t, "output", got.String(), "late")
}
