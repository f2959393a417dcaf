package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/proc"
)

const (
	defaultRunTimeout = 10 * time.Minute
	// outputLimit is how many characters are kept of each stream.
	outputLimit = 32768
	// inputTimeout bounds the wait for input that a process outside the group holds open and does not read.
	inputTimeout   = 2 * time.Second
	confirmTimeout = 5 * time.Second
)

var toolPlatforms = map[string]string{"simctl": api.IOS, "adb": api.Android}

type runInput struct {
	api.LeaseChoice
	Tool      string     `json:"tool" enum:"simctl,adb"`
	Args      []string   `json:"args" nullable:"false" doc:"The tool's arguments, one to an item. No shell reads them."`
	Stdin     string     `json:"stdin,omitempty" doc:"Text for the tool's standard input."`
	TimeoutMs api.Millis `json:"timeoutMs,omitempty" exclusiveMinimum:"0" doc:"When to stop the tool. Default: 10 minutes."`
}

type ran struct {
	ExitCode  int    `json:"exitCode"`
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Truncated bool   `json:"truncated" doc:"Whether the start of a stream was dropped."`
}

func (s *session) runOnDevice(ctx context.Context, _ *mcp.CallToolRequest, in runInput) (ran, error) {
	l, err := s.choose(in.LeaseChoice)
	if err != nil {
		return ran{}, err
	}
	// Given the wrong lease of a grant, the daemon would pick another, whose end we would not be watching for.
	if platform := toolPlatforms[in.Tool]; l.Platform != platform {
		return ran{}, api.Errorf(api.BadRequest, "tool: %s needs a lease on %s, and %s is on %s; its environment says how to reach that device", in.Tool, platform, l.ID, l.Platform)
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(l.ctx, func() { stop(context.Cause(l.ctx)) })()
	limit := cmp.Or(in.TimeoutMs.Duration(), defaultRunTimeout)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	out, err := l.run(ctx, in)
	if errors.Is(err, context.DeadlineExceeded) {
		err = api.Errorf(api.ExecTimeout, "%s was stopped after %v; raise timeoutMs, or use a form that ends by itself. Its output so far:\n%s%s", in.Tool, limit, out.Stdout, out.Stderr)
	} else if (err != nil || out.ExitCode != 0) && api.CodeOf(err) != api.LeaseEnded && l.hasEnded(ctx) {
		err = api.Errorf(api.LeaseEnded, "lease %s ended under the command; take another device with lease_simulator", l.ID)
	}
	return out, err
}

func (l *lease) hasEnded(ctx context.Context) bool {
	l.place.releasing.Lock() // A release has the holder until it is over.
	l.place.mu.Lock()
	holder := l.holder
	l.place.mu.Unlock()
	l.place.releasing.Unlock()
	asking, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmTimeout)
	defer cancel()
	return holder != nil && holder.Lost(asking) != nil || l.ctx.Err() != nil
}

func (l *lease) run(ctx context.Context, in runInput) (ran, error) {
	if l.far != nil {
		return l.far.run(ctx, in)
	} else if l.place.remote() { // No other machine chooses a program for this one to run.
		return ran{}, api.Errorf(api.NoLease, "no tunnel leads to the device of lease %s; release it, and take another with lease_simulator", l.ID)
	}
	command, err := ask(ctx, l.place, api.OpPassthrough, api.PassthroughInput{LeaseChoice: api.LeaseChoice{LeaseID: l.ID}, Tool: in.Tool, Args: in.Args})
	if err != nil {
		return ran{}, err
	}
	return run(ctx, command, in.Stdin)
}

// run runs a command in a process group that ends with it, or with ctx.
func run(ctx context.Context, command api.Command, stdin string) (_ ran, err error) {
	var stdout, stderr tail
	var status int
	if command.Output != nil {
		stdout.bytes = []byte(*command.Output)
	} else {
		cmd := exec.Command(command.Command, command.Args...)
		cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = environment(command), strings.NewReader(stdin), &stdout, &stderr
		err = proc.Collect(cmd, func() (err error) {
			status, err = runGroup(ctx, cmd)
			return err
		})
	}
	return outcome(status, &stdout, &stderr), err
}

func outcome(status int, stdout, stderr *tail) ran {
	out := ran{ExitCode: status, Stdout: stdout.text(), Stderr: stderr.text()}
	out.Truncated = stdout.cut || stderr.cut
	return out
}

func environment(command api.Command) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(command.Unset, name)
	})
	for name, value := range command.Env {
		env = append(env, name+"="+value)
	}
	return env
}

func runGroup(ctx context.Context, cmd *exec.Cmd) (exitCode int, err error) {
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, inputTimeout
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("cannot run %s: %w; if it has moved, run `simlock daemon stop` and try again", cmd.Path, err)
	}
	leader, err := proc.Find(cmd.Process.Pid)
	if errors.Is(err, proc.ErrGone) {
		err = nil
	} else if err == nil {
		err = leader.Wait(ctx)
	}
	// Until the leader is reaped, the group's number cannot be a stranger's.
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	_ = cmd.Wait() // The status is read below.
	if err != nil {
		return 0, cmp.Or(context.Cause(ctx), err)
	}
	return proc.Status(cmd), nil
}

// tail keeps the end of a stream.
type tail struct {
	bytes []byte
	cut   bool
}

func (t *tail) Write(p []byte) (int, error) {
	const enough = outputLimit * utf8.UTFMax
	if t.bytes = append(t.bytes, p...); len(t.bytes) > 2*enough {
		t.bytes, t.cut = slices.Delete(t.bytes, 0, len(t.bytes)-enough), true
	}
	return len(p), nil
}

// text is the last outputLimit characters. It notes if there were more.
func (t *tail) text() string {
	characters := []rune(string(t.bytes))
	if len(characters) > outputLimit {
		characters, t.cut = characters[len(characters)-outputLimit:], true
	}
	return string(characters)
}
