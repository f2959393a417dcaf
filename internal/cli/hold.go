package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/home"
	"github.com/simlock/simlock/internal/proc"
	"github.com/simlock/simlock/internal/tunnel"
)

const holderPatience = 20 * time.Second

// handover is what `lease --background` tells the holder that it leaves behind.
type handover struct {
	Principal string
	Bound     proc.Ref
	Grant     api.Grant
	// Far has the holder keep ports for the devices, and say on its stdout how that went.
	Far bool
}

// startHolder returns the grant as the holder serves it.
func startHolder(ctx context.Context, t target, local client.Local, brief handover) (api.Grant, error) {
	brief.Principal = local.Principal
	text, err := json.Marshal(brief)
	if err != nil {
		return brief.Grant, err
	}
	cmd, err := detached(t, local.Executable, "hold", string(text))
	if err != nil {
		return brief.Grant, err
	} else if !brief.Far {
		return brief.Grant, cmd.Start()
	}
	report, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return brief.Grant, err
	}
	defer context.AfterFunc(ctx, func() { _ = report.Close() })()
	var failure *api.Error
	if _ = json.NewDecoder(report).Decode(&failure); failure != nil {
		return brief.Grant, failure
	}
	// The holder may be one that an earlier command under the same name has only just started.
	ctx, cancel := context.WithTimeoutCause(ctx, holderPatience, fmt.Errorf("the holder left no record of its ports; check that %s can be written", home.Variable))
	defer cancel()
	var grant api.Grant
	err = await.Until(ctx, 50*time.Millisecond, func() (bool, error) {
		var unreached []api.Granted
		grant, unreached = tunnel.AsOpened(t.urls(), brief.Grant)
		return len(unreached) == 0, nil
	})
	return grant, err
}

func (a *app) hold() *cobra.Command {
	return &cobra.Command{
		Use: "hold HANDOVER", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			proc.DropInherited(0)
			var brief handover
			if err := json.Unmarshal([]byte(args[0]), &brief); err != nil {
				return err
			}
			a.principal, a.asAgent = brief.Principal, true
			t, err := a.settle()
			if err != nil {
				return err
			}
			lock, err := lockHolder(t.urls() + brief.Grant.Lease.ID)
			if err != nil {
				return err
			}
			defer func() { _ = lock.Close() }()

			ctx, stopWatching := whileAlive(cmd.Context(), brief.Bound)
			defer stopWatching()
			ctx, stop := untilStopped(ctx)
			defer stop()
			holder, err := client.Adopt(cmd.Context(), client.HoldOptions{Redial: t.Revive}, brief.Grant)
			if err != nil {
				return err
			}
			if a.viaGateway.Store(brief.Far); brief.Far {
				_, closePorts, err := a.bring(ctx, brief.Grant)
				defer closePorts()
				if err != nil {
					holder.Close() // Whoever started us knows whether the lease is theirs to release.
					return writeJSON(os.Stdout, api.AsError(err))
				}
				_ = writeJSON(os.Stdout, nil)
			}
			select {
			case <-ctx.Done():
				a.letGo(holder)
			case <-holder.Done():
			}
			return nil
		},
	}
}

// lockHolder fails if the lease has a holder already. Each lease locks one byte of a shared
// file, so that a holder that is killed leaves no file behind.
func lockHolder(lease string) (*os.File, error) {
	h, err := home.Find("")
	if err == nil {
		err = h.Create()
	}
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(h.File("holders.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return file, syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK, Start: int64(crc32.ChecksumIEEE([]byte(lease))), Len: 1})
}
