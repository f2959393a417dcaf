package cli

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/home"
	"github.com/simlock/simlock/internal/proc"
)

const (
	// envAgentDeviceState is the folder in which agent-device looks for its daemon. That daemon keeps the
	// environment of whoever started it, so one that two leases shared would drive the first one's device for both.
	envAgentDeviceState    = "AGENT_DEVICE_STATE_DIR"
	envAgentDevicePlatform = "AGENT_DEVICE_PLATFORM"
	// envMetroPort replaces 8081 for React Native and Expo, where one worktree's app would load another's code.
	envMetroPort = "RCT_METRO_PORT"
)

// keepToolsApart adds the settings without which a phone's tools would share a daemon or a port with another lease's.
func (a *app) keepToolsApart(env *environment, grant api.Grant) (err error) {
	phones := slices.DeleteFunc(grant.All(), func(g api.Granted) bool { return g.Lease.Platform == api.Browser })
	if len(phones) == 0 {
		return nil
	}
	first := phones[0]
	// Left to choose, agent-device also looks at the other platform, where this lease has no fence.
	env.set[envAgentDevicePlatform] = first.Lease.Platform
	for _, g := range phones {
		for name, words := range g.Shell.Append {
			if env.set[name] = os.Getenv(name); !strings.HasSuffix(env.set[name], words) {
				env.set[name] = strings.TrimSpace(env.set[name] + " " + words)
			}
		}
		if g.Lease.Platform != first.Lease.Platform {
			delete(env.set, envAgentDevicePlatform)
			env.unset = append(env.unset, envAgentDevicePlatform)
		}
	}
	// A Metro port below those of leases is the user's own choice, and any other may be left from an earlier lease.
	chosen, _ := strconv.Atoi(os.Getenv(envMetroPort))
	if port := first.Environment[api.EnvPort]; port != "" && (chosen == 0 || chosen >= api.FirstLeasePort) {
		env.set[envMetroPort] = port
	}
	env.set[envAgentDeviceState], err = a.agentDeviceState(first.Lease)
	return err
}

// agentDeviceState returns a lease's own folder, which agent-device makes, and leaves a process to clear it away.
// The daemon in it never exits while a session is open, and a lease can end with none of our commands running.
func (a *app) agentDeviceState(lease api.Lease) (string, error) {
	t, err := a.target()
	if err != nil {
		return "", err
	}
	local := a.local()
	cmd, err := detached(t, local.Executable, "tidy", "--", local.Principal, lease.ID, lease.TTLMs.Duration().String())
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	h, err := home.Find("")
	return stateFolder(h, t, lease.ID), err
}

// stateFolder is named by a digest, since a lease's id is the remote's to choose, and two remotes may choose the same.
func stateFolder(h home.Home, t target, leaseID string) string {
	return h.File(fmt.Sprintf("agent-device-%.8x", sha256.Sum256([]byte(t.urls()+leaseID))))
}

func (a *app) tidy() *cobra.Command {
	return &cobra.Command{
		Use: "tidy PRINCIPAL LEASE TTL", Hidden: true, Args: cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			proc.DropInherited(0)
			a.principal = args[0]
			h, noHome := home.Find("")
			ttl, noTTL := time.ParseDuration(args[2])
			t, noTarget := a.settle()
			if err := errors.Join(noHome, noTTL, noTarget); err != nil {
				return err
			}
			dir := stateFolder(h, t, args[1])
			lock, err := lockHolder(dir) // Every `simlock env` starts us, and one is enough.
			if err != nil {
				return err
			}
			defer func() { _ = lock.Close() }()
			ctx, stop := untilStopped(cmd.Context())
			defer stop()
			a.outlast(ctx, h, api.Lease{ID: args[1]}, ttl)
			stopAgentDevice(dir)
			return os.RemoveAll(dir)
		},
	}
}

// outlast returns when a lease has ended or is no longer ours to see, or when its daemon has been out of reach for a whole TTL.
func (a *app) outlast(ctx context.Context, h home.Home, lease api.Lease, ttl time.Duration) {
	for away := time.Duration(0); away < ttl && ctx.Err() == nil; away += noticesPause {
		err := a.follow(ctx, lease)
		_, ended := errors.AsType[*client.LostError](err)
		final := slices.Contains([]api.Code{api.UnknownLease, api.Unauthenticated, api.UnknownRemote}, api.CodeOf(err))
		if _, homeless := os.Stat(string(h)); ended || final || homeless != nil {
			return
		}
		if api.CodeOf(err) == api.DaemonConnectionLost { // It was in reach until now.
			away = 0
		}
		await.Pause(ctx, noticesPause)
	}
}

// stopAgentDevice stops only a daemon that was started for this folder. The user's own programs have the variable too,
// and one that embeds agent-device registers itself here as "embedded".
func stopAgentDevice(dir string) {
	var daemon struct {
		PID       int
		Ownership string
	}
	if text, _ := os.ReadFile(filepath.Join(dir, "daemon.json")); json.Unmarshal(text, &daemon) != nil || daemon.Ownership == "embedded" {
		return
	}
	for _, process := range proc.Marked(envAgentDeviceState, dir) {
		if process.PID == daemon.PID {
			process.StopTree(stopGrace)
		}
	}
}
