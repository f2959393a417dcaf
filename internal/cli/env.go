package cli

import (
	"github.com/spf13/cobra"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/tunnel"
)

func (a *app) env() *cobra.Command {
	var which whichLease
	cmd := &cobra.Command{
		Use: "env", Short: "Print the shell exports that point your tools at a lease", Args: exactly(),
		Example: `  eval "$(simlock env)" && adb shell getprop ro.product.model`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			t, _ := a.settle() // Asking reports a failure.
			grant, err := ask(cmd.Context(), a, api.OpLeaseGet, a.choice(which))
			if err == nil && a.far() {
				var unreached []api.Granted
				grant, unreached = tunnel.AsOpened(t.urls(), grant)
				err = needTunnel(unreached)
			}
			var env environment
			if err == nil {
				env, err = a.fencedEnvironment(grant)
			}
			if err != nil {
				return err
			}
			env = t.exported(env, a.to)
			return a.report(env.set, env.exports)
		},
	}
	which.addFlags(cmd)
	return cmd
}
