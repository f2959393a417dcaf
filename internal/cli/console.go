package cli

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/config"
	"github.com/simlock/simlock/internal/proc"
)

func (a *app) console() *cobra.Command {
	var in api.ConsoleLinkInput
	var onlyPrint bool
	cmd := &cobra.Command{
		Use: "console", Short: "Open the web console, signed in", Args: exactly(),
		Long: `Open the web console in a browser, through a link that signs one browser in and lasts ten minutes.
If this machine's HTTP listener is off, it is turned on, for loopback only.`,
		Example: "  simlock console\n  simlock console --remote farm --viewer --print   # a link for a wall display",
		RunE: func(cmd *cobra.Command, _ []string) error {
			t, err := a.settle()
			if err != nil {
				return err
			}
			link, err := ask(cmd.Context(), a, api.OpConsoleLink, in)
			if err != nil {
				return err
			}
			var site string
			if t.remote != nil {
				site = t.remote.Reached()
			} else if site, err = a.localSite(cmd.Context()); err != nil {
				return err
			}
			url := site + link.Path
			err = a.report(api.Fields{"url": url, "role": link.Role, "expiresAt": link.ExpiresAt}, func(p *page) { p.line("%s", url) })
			if err == nil && !onlyPrint && browse(cmd.Context(), url) != nil {
				a.notice("no browser could be opened here; paste the link into one")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "only print the link")
	cmd.Flags().BoolVar(&in.Viewer, "viewer", false, "sign in as a viewer, who can change nothing")
	return cmd
}

// localSite is the URL of this machine's listener, which it turns on if need be.
func (a *app) localSite(ctx context.Context) (string, error) {
	settings, _, err := a.listener(ctx)
	if err == nil && !settings.Enabled {
		settings, err = a.startListener(ctx, settings)
	}
	scheme, host := "http", settings.Host
	if settings.TLS.CertFile != "" {
		scheme = "https"
	}
	if net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return scheme + "://" + net.JoinHostPort(host, strconv.Itoa(settings.Port)), err
}

// listener returns the settings in force, and what the daemon finds amiss with its file.
func (a *app) listener(ctx context.Context) (_ config.HTTP, warnings []string, err error) {
	conn, err := a.local().Dial(ctx)
	if err != nil {
		return config.HTTP{}, nil, err
	}
	defer conn.Close()
	settings, err := client.Call(ctx, conn, api.Op[api.None, struct{ HTTP config.HTTP }](api.OpConfig), api.None{})
	settings.HTTP.Enabled = settings.HTTP.Enabled || conn.Welcome.Gateway
	return settings.HTTP, conn.Welcome.Warnings, err
}

func (a *app) startListener(ctx context.Context, off config.HTTP) (config.HTTP, error) {
	if !off.Loopback() {
		return off, api.Errorf(api.Usage, "the HTTP listener is off, and http.host %.80q is beyond loopback; run `simlock config set http.enabled true` "+
			"if other machines are meant to reach it, or `simlock config unset http.host`", off.Host)
	}
	set := func(key string, value any) error {
		_, _, err := editConfigFile(func(path string, m config.Machine) ([]string, error) {
			return config.Set(path, m, key, fmt.Sprint(value))
		})
		return err
	}
	port, err := freePort(off.Port)
	if err == nil && port != off.Port {
		a.notice(fmt.Sprintf("port %d is taken, so http.port is now %d", off.Port, port))
		err = set("http.port", port)
	}
	if err == nil {
		err = set("http.optional", true) // A look at the console must not cost a later daemon its start.
	}
	if err == nil {
		err = set("http.enabled", true)
	}
	if err != nil {
		return off, err
	}
	on, warnings, err := a.listener(ctx)
	if err == nil && !on.Enabled {
		_ = set("http.enabled", false) // Or every command would warn of it.
		return off, api.Errorf(api.Usage, "cannot turn the HTTP listener on. %s", strings.Join(warnings, ". "))
	}
	a.notice("the HTTP listener is now on, for this machine only; `simlock config set http.enabled false` turns it off")
	return on, err
}

// freePort is the first that can be had, from the configured one up.
func freePort(first int) (int, error) {
	const tries = 20
	for port := first; port < first+tries; port++ {
		if proc.PortsFree(port, 1) {
			return port, nil
		}
	}
	return 0, api.Errorf(api.Usage, "none of the %d ports from %d up is free; choose another with `simlock config set http.port`", tries, first)
}
