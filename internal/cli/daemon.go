package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/home"
	"github.com/simlock/simlock/internal/proc"
)

const stopTimeout = 30 * time.Second

func (a *app) daemon(serve Serve) *cobra.Command {
	simple := func(name, short string, run func(context.Context) error) *cobra.Command {
		return &cobra.Command{Use: name, Short: short, Args: exactly(), RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context()) }}
	}
	return group("daemon", "Start, stop or look at the daemon, which otherwise starts on demand", append(a.localOnly(
		simple("start", "Start the daemon, if it is not running", a.startDaemon),
		simple("stop", "Stop the daemon; leases stand and their devices keep running", func(ctx context.Context) error {
			if err := a.stopDaemon(ctx); err != nil {
				return err
			}
			return a.daemonIs("stopping")
		}),
		simple("status", "Show the status, without starting the daemon", a.daemonStatus),
		simple("install", "Run the daemon as a launchd agent or systemd user unit", a.install),
		simple("uninstall", "Stop and remove that service; leased devices keep running", a.uninstall),
		a.logs()), a.runDaemon(serve))...)
}

func (a *app) daemonIs(status string) error {
	return a.report(api.Fields{"status": status}, func(p *page) { p.line("Daemon %s", status) })
}

func (a *app) startDaemon(ctx context.Context) error {
	if _, err := ask(ctx, a, api.OpStatus, api.None{}); err != nil {
		return err
	}
	return a.daemonIs("running")
}

// stopDaemon returns once the daemon has let go of its home, so that a script can rely on that.
func (a *app) stopDaemon(ctx context.Context) error {
	conn, err := a.local().Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := client.Call(ctx, conn, api.OpStop, api.None{}); err != nil {
		return err
	}
	h, _ := home.Find("") // Dial has found it.
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	lock := flock.New(h.Lock())
	defer func() { _ = lock.Close() }()
	_ = await.Until(ctx, 5*time.Millisecond, func() (bool, error) {
		if !await.Closed(conn.Done()) {
			return false, nil
		}
		if _, err := os.Lstat(h.Socket()); err == nil {
			return true, nil // Another command has started the next daemon already.
		}
		return lock.TryRLock()
	})
	return nil
}

func (a *app) daemonStatus(ctx context.Context) error {
	conn, err := a.local().Dial(ctx)
	if errors.Is(err, client.ErrNotRunning) {
		return a.daemonIs("stopped")
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	if refusal := conn.Mismatch; refusal != nil {
		_ = a.report(api.Fields{"status": "handshake-refused", "error": refusal}, func(p *page) {
			p.line("Daemon handshake refused: %s: %s", refusal.Code, refusal.Message)
		})
		return exit(1)
	}
	a.notices(conn.Welcome.Warnings)
	status, err := client.Call(ctx, conn, api.OpStatus, api.None{})
	if err != nil {
		return err
	}
	return a.printStatus(status)
}

func (a *app) runDaemon(serve Serve) *cobra.Command {
	var reportFD int
	cmd := &cobra.Command{
		Use: "run", Short: "Run the daemon in the foreground, for a service manager or a container", Args: exactly(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A daemon starts wherever commands go by default, so only flags can be a mistake.
			if a.to.URL != "" || cmp.Or(a.to.name, client.LocalName) != client.LocalName {
				return usage(cmd, "this runs a daemon on this machine, so it takes no --url or --remote")
			}
			var report *os.File
			if reportFD > 0 {
				report = os.NewFile(uintptr(reportFD), "report")
			} else if conn, err := (client.Local{}).Dial(cmd.Context()); err == nil {
				conn.Close()
				a.notice("a daemon is already running in this home; `simlock daemon stop` makes way for this one, and ends no lease")
				return nil
			}
			proc.DropInherited(reportFD)
			ctx, stop := untilStopped(cmd.Context())
			defer stop()
			if report != nil && handOverToService(ctx) {
				return nil
			}
			h, err := home.Find("")
			if err == nil {
				err = serve(ctx, h, func() { _ = report.Close() })
			}
			if err == nil {
				return nil
			}
			if _, unheard := report.WriteString(err.Error()); unheard == nil {
				return exit(1)
			}
			return api.Errorf(api.DaemonStartupFailed, "%v", err)
		},
	}
	cmd.Flags().IntVar(&reportFD, "report-fd", 0, "")
	_ = cmd.Flags().MarkHidden("report-fd")
	return cmd
}
