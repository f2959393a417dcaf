// Package proc starts, recognises, watches and ends processes that outlive their parent.
package proc

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/simlock/simlock/internal/await"
)

// Ref names one process for good: a pid can be reused, but not with the same start.
type Ref struct {
	PID   int    `json:"pid"`
	Start string `json:"start"`
}

// ErrGone says that no live process has the pid.
var ErrGone = errors.New("no such process")

// entry is one row of the system's process table.
type entry struct {
	Ref
	parent, group int
	zombie        bool
}

// Find identifies the live process that has pid now.
func Find(pid int) (Ref, error) {
	e, err := lookUp(pid)
	if err == nil && e.zombie {
		err = ErrGone
	}
	return e.Ref, err
}

// Alive reports whether the process still runs. An error means that we could not look.
func (r Ref) Alive() (bool, error) {
	if r.PID <= 0 {
		return false, nil
	}
	now, err := Find(r.PID)
	if errors.Is(err, ErrGone) {
		return false, nil
	}
	return now == r, err
}

// Wait returns nil once the process has ended. It uses no CPU meanwhile.
func (r Ref) Wait(ctx context.Context) error {
	if alive, err := r.Alive(); !alive {
		return err
	}
	err := r.awaitExitNotice(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil && !errors.Is(err, syscall.ESRCH) { // Old kernels and some sandboxes give no notice.
		return await.Until(ctx, 200*time.Millisecond, r.gone)
	}
	return await.Until(ctx, 5*time.Millisecond, r.gone) // The notice can come just ahead of the table.
}

func (r Ref) gone() (bool, error) {
	alive, err := r.Alive()
	return !alive && err == nil, err
}

// Signal sends sig, unless the process has ended.
func (r Ref) Signal(sig syscall.Signal) error {
	if alive, err := r.Alive(); !alive {
		return err
	}
	if err := syscall.Kill(r.PID, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("signal process %d: %w", r.PID, err)
	}
	return nil
}

// StopTree asks the process and its descendants to end, and kills those that outlast grace.
func (r Ref) StopTree(grace time.Duration) {
	tree := withDescendants([]Ref{r})
	for _, member := range tree {
		_ = member.Signal(syscall.SIGTERM)
	}
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	for _, member := range tree {
		_ = member.Wait(ctx)
	}
	for _, member := range withDescendants(tree) {
		_ = member.Signal(syscall.SIGKILL)
	}
}

func withDescendants(roots []Ref) []Ref {
	table, _ := processTable() // Without it, the roots alone are better than nothing.
	children, live := map[int][]Ref{}, map[Ref]bool{}
	for _, e := range table {
		children[e.parent], live[e.Ref] = append(children[e.parent], e.Ref), true
	}
	tree := roots
	for i := 0; i < len(tree); i++ {
		if live[tree[i]] {
			live[tree[i]] = false
			tree = append(tree, children[tree[i].PID]...)
		}
	}
	return tree
}
