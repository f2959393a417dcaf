package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/config"
	"github.com/simlock/simlock/internal/home"
)

// joinTimeout outlasts a gateway's patience with its cluster.
const joinTimeout = 25 * time.Second

func (a *app) join() *cobra.Command {
	var label string
	cmd := &cobra.Command{
		Use: "join URL...", Short: "Offer this machine's devices to a fleet, and go on serving its own agents",
		Example: "  SIMLOCK_TOKEN=slk_… simlock worker join wss://gw1.example:4700 wss://gw2.example:4700 wss://gw3.example:4700 --label mac-7",
		Args: func(cmd *cobra.Command, args []string) error {
			return exactly("the gateway's URL")(cmd, args[:min(1, len(args))])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			access := portable(withVariables(a.to.Access))
			access.URL = strings.Join(args, ",")
			if access.Token == "" {
				return usage(cmd, "SIMLOCK_TOKEN or --token is required; `simlock token create --role worker` on the gateway makes one")
			}
			if h, err := home.Find(""); err == nil && h.IsGateway() {
				return api.Errorf(api.UnsupportedInGatewayMode, "%s is a gateway's home, and cannot have devices; set %s to the worker's", h, home.Variable)
			}
			if err := access.Check(); err != nil {
				return err
			}
			a.to = destination{name: client.LocalName} // The token is the gateway's, and no credential here.
			return a.joinFleet(cmd.Context(), access, label)
		},
	}
	cmd.Flags().StringVar(&label, "label", "", "this machine's `name` in the fleet (default: its host name)")
	return cmd
}

func (a *app) joinFleet(ctx context.Context, access client.Access, label string) error {
	var before config.Gateway
	err := a.setGateway(ctx, func(settings *config.Gateway) {
		before, settings.URL = *settings, nil
		for url := range strings.SplitSeq(access.URL, ",") {
			scheme, rest, _ := strings.Cut(strings.TrimSpace(url), "://")
			settings.URL = append(settings.URL, strings.Replace(strings.ToLower(scheme), "http", "ws", 1)+"://"+rest)
		}
		settings.Token, settings.CAFile, settings.AllowPlaintext = config.Secret(access.Token), access.CAFile, access.AllowPlaintext
		if label != "" {
			settings.Label = label
		}
	})
	if err != nil {
		return err
	}
	waiting, stop := untilStopped(ctx)
	defer stop()
	self, err := a.awaitUplinks(waiting)
	if err == nil && !slices.ContainsFunc(self.Gateways, func(u api.Uplink) bool { return u.Connection == api.Connected }) {
		err = cmp.Or(self.Gateways[0].Error, api.Errorf(api.RemoteUnreachable, "%s did not answer within %v", self.Gateways[0].URL, joinTimeout))
	}
	if err != nil {
		return cmp.Or[error](a.setGateway(ctx, func(settings *config.Gateway) { *settings = before }), api.Errorf(api.CodeOf(err), "%v. Nothing was changed", err))
	}
	for _, uplink := range self.Gateways {
		if uplink.Error != nil {
			a.notice(fmt.Sprintf("%s. The worker keeps trying that one", uplink.Error.Message))
		}
	}
	return a.result(self, func(p *page) {
		p.line("Joined as %s (%s), with %s.", self.Label, self.ID, strings.Join(self.Platforms, ", "))
		p.line("`simlock daemon install` keeps it in the fleet through a reboot.")
	})
}

// setGateway edits the config, and has a running daemon read it.
func (a *app) setGateway(ctx context.Context, change func(*config.Gateway)) error {
	_, warnings, err := editConfigFile(func(path string, m config.Machine) ([]string, error) { return config.SetGateway(path, m, change) })
	a.notices(warnings)
	if conn, absent := a.local().Dial(ctx); absent == nil {
		conn.Close()
	}
	return err
}

// awaitUplinks starts the daemon, and returns once it has tried each gateway.
func (a *app) awaitUplinks(ctx context.Context) (self api.Worker, err error) {
	conn, err := a.connect(ctx)
	if err != nil {
		return self, err
	}
	defer conn.Close()
	deadline := time.Now().Add(joinTimeout)
	err = await.Until(ctx, 20*time.Millisecond, func() (bool, error) {
		out, err := client.Call(ctx, conn, api.OpWorkerList, api.None{})
		if err != nil {
			return false, err
		}
		if self = out.Workers[0]; len(self.Gateways) == 0 {
			return false, api.Errorf(api.Usage, "the daemon has not taken the settings; `simlock daemon logs` may say why")
		}
		return time.Now().After(deadline) || !slices.ContainsFunc(self.Gateways, func(u api.Uplink) bool { return u.Connection != api.Connected && u.Error == nil }), nil
	})
	return self, err
}

func (a *app) leave() *cobra.Command {
	return &cobra.Command{
		Use: "leave", Short: "Take this machine out of its fleet; leases made through that run to their deadlines", Args: exactly(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.setGateway(cmd.Context(), func(settings *config.Gateway) { *settings = config.Gateway{Label: settings.Label} }); err != nil {
				return err
			}
			return a.result(api.Fields{"joined": false}, func(p *page) { p.line("This machine serves no fleet.") })
		},
	}
}
