package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/proc"
	"github.com/simlock/simlock/internal/tunnel"
)

type leaseOptions struct {
	wanted
	detach, background, exportEnv, reconnect bool
	bound                                    proc.Ref
	role                                     api.Role
}

func (a *app) lease() *cobra.Command {
	var options leaseOptions
	cmd := &cobra.Command{
		Use:   "lease --platform PLATFORM",
		Short: "Lease a device, and hold it until this process is stopped",
		Long: `Lease a device and print the grant. The lease is renewed until this process is stopped or
its parent ends, and is then released. With --detach nothing renews or releases it for you.

With --background this returns at once, and a holder keeps the lease until it is released or your
coding agent or shell exits. env, adb, simctl and screenshot then find it from the same git worktree.`,
		Example: `  simlock lease --platform ios --device "iPhone 16"
  simlock lease --platform android --background --name checkout
  eval "$(simlock lease --platform browser --detach --export-env)"`,
		Args: exactly(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			bound, err := options.check(cmd)
			if err != nil {
				return err
			}
			if err := notEmpty(cmd, "name"); err != nil {
				return err
			}
			if options.detach && options.background {
				return usage(cmd, "--detach leaves a lease to run out and --background keeps it; choose one")
			}
			standing := options.background || options.Name != ""
			if standing {
				a.principal = target{}.standingIdentity()
			}
			t, err := a.settle()
			if err != nil {
				return err
			}
			if standing {
				options.Scope = t.scope()
				options.RequesterID = requesterOf(options.Scope, options.RequesterID, options.Platform, options.Name)
			} else if t.remote != nil {
				options.RequesterID = cmp.Or(options.RequesterID, t.identity())
			}
			if !cmd.Flag("reconnect").Changed {
				options.reconnect = t.remote != nil
			}
			bound = a.bind(&options, bound)
			options.bound = bound
			ctx, stopWatching := whileAlive(cmd.Context(), bound)
			defer stopWatching()
			ctx, stop := untilStopped(ctx)
			defer stop()
			return a.holdLease(ctx, &options)
		},
	}
	options.addFlags(cmd, "release when the process with this `pid` ends (default: the parent)")
	cmd.Flags().BoolVar(&options.detach, "detach", false, "print the grant and exit, leaving the lease to its TTL")
	cmd.Flags().BoolVar(&options.background, "background", false, "print the grant and exit, leaving a holder behind")
	cmd.Flags().StringVar(&options.Name, "name", "", "tells your leases apart; asking again under the same `name` returns the same lease")
	cmd.Flags().BoolVar(&options.exportEnv, "export-env", false, "print shell exports instead of the grant")
	cmd.Flags().BoolVar(&options.reconnect, "reconnect", false, "keep the request and the lease through a lost connection (the default for a remote)")
	cmd.AddCommand(a.renew())
	return cmd
}

// requesterOf joins the parts that are set. One that is too long is refused by the daemon, not cut.
func requesterOf(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "/")
}

// bind returns the process whose end releases the lease, if any.
func (a *app) bind(options *leaseOptions, named proc.Ref) (bound proc.Ref) {
	switch {
	case options.detach:
	case named.PID > 0:
		bound = named
	case options.background:
		if bound = lastingAncestor(); bound.PID == 0 {
			options.background, options.detach = false, true
			a.notice("found no coding agent or interactive shell to bind to, so nothing will renew this lease; pass --bind-pid, or renew it with `simlock lease renew`")
		}
	default:
		bound, _ = proc.Find(os.Getppid()) // A sandbox may hide it, and then there is none to watch.
	}
	return bound
}

// awaitGrant leaves a guard to withdraw a request that outlives its connection, if we cannot.
func (a *app) awaitGrant(ctx context.Context, options *leaseOptions) (*client.Holder, error) {
	hold := client.HoldOptions{
		Request: options.LeaseRequest, OnProgress: a.progress, OnNotice: a.holderNotice,
		Dial: func(ctx context.Context) (*client.Conn, error) {
			conn, err := a.connect(ctx)
			if err == nil {
				options.role = conn.Welcome.Role
			}
			return conn, err
		},
	}
	if !options.reconnect {
		return client.Hold(ctx, hold)
	}
	hold.Redial, hold.Request.IdempotencyKey = a.settled.Revive, rand.Text()
	guard, err := startGuard(a.settled, a.local(), hold.Request.IdempotencyKey)
	if err != nil {
		return nil, err
	}
	stranded := false
	hold.OnNotice = func(notice client.Notice) {
		if a.holderNotice(notice); notice.Kind == client.NoticeStranded {
			stranded = true
		}
	}
	defer func() { guard.dismiss(stranded) }()
	return client.Hold(ctx, hold)
}

func (a *app) holdLease(ctx context.Context, options *leaseOptions) error {
	holder, err := a.awaitGrant(ctx, options)
	if err != nil {
		return err
	}
	grant, closePorts, err := a.reach(ctx, holder.Grant(), options)
	defer closePorts()
	if err == nil {
		err = a.printGrant(grant, options)
	}
	if err != nil && !holder.Grant().Reused {
		a.letGo(holder) // Nobody heard of it.
		return err
	}
	if err != nil || options.detach || options.background {
		holder.Close()
		return err
	}
	select {
	case <-ctx.Done():
		if holder.Grant().Reused { // Whoever first took it releases it.
			holder.Close()
		} else {
			a.letGo(holder)
		}
		return nil
	case <-holder.Done():
	}
	if loss := lost(holder); loss != nil {
		return a.leaseLost(loss)
	} else if _, saved := errors.AsType[*client.LostError](holder.Err()); saved {
		return nil
	}
	return holder.Err()
}

// reach leaves the ports of a far device with whichever process stays, and returns the grant that has them.
func (a *app) reach(ctx context.Context, grant api.Grant, options *leaseOptions) (_ api.Grant, closePorts func(), err error) {
	switch {
	case options.background:
		grant, err = startHolder(ctx, a.settled, a.local(), handover{Bound: options.bound, Grant: grant, Far: a.far()})
	case !options.detach:
		return a.bring(ctx, grant)
	case a.far():
		var unreached []api.Granted
		if grant, unreached = tunnel.AsOpened(a.settled.urls(), grant); needTunnel(unreached) != nil {
			a.notice(needTunnel(unreached).Error())
		}
	}
	return grant, func() {}, err
}

func (a *app) printGrant(grant api.Grant, options *leaseOptions) error {
	a.grantNotices(grant)
	if options.exportEnv {
		env, err := a.fencedEnvironment(grant)
		if err != nil {
			return err
		}
		return a.print(true, nil, a.settled.exported(env, a.to).exports)
	}
	return a.result(struct {
		api.Grant
		Role api.Role `json:"role"`
	}{grant, options.role}, func(p *page) {
		id := grant.Lease.ID
		for _, g := range grant.All() {
			p.line("Leased %s at %s", describe(g.Device.Spec), cmp.Or(g.Device.Address, "another machine"))
		}
		p.line("")
		a.settled.exported(environmentOf(grant), a.to).exports(p)
		p.line("")
		if options.detach {
			p.line("It ends %s. Keep it with `simlock lease renew %s`, or end it with `simlock release %[2]s`.", relative(grant.Lease.TTLDeadline), id)
		} else if options.background {
			p.line("It is held until process %d ends, or until `simlock release %s`.", options.bound.PID, id)
		} else {
			p.line("Holding it; press Ctrl-C to release it.")
		}
	})
}

func (a *app) grantNotices(grant api.Grant) {
	for _, g := range grant.All() {
		a.notices(g.Notices)
	}
}

func (a *app) renew() *cobra.Command {
	var ttl duration
	cmd := &cobra.Command{
		Use: "renew LEASE_ID", Short: "Move a lease's deadline on by its TTL", Args: exactly("the lease id"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := positive(cmd, "ttl"); err != nil {
				return err
			}
			return show(cmd, a, api.OpRenew, api.RenewInput{LeaseID: args[0], TTLMs: api.Millis(ttl)}, func(p *page, lease api.Renewed) {
				p.line("Lease %s now ends %s", lease.ID, relative(lease.TTLDeadline))
			})
		},
	}
	cmd.Flags().Var(&ttl, "ttl", "a new TTL for this and later renews (default: the lease's own)")
	return cmd
}
