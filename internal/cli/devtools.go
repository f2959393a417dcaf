package cli

import (
	"github.com/spf13/cobra"

	"github.com/simlock/simlock/internal/devtools"
)

// relay runs beside each browser.
func relay() *cobra.Command {
	return &cobra.Command{
		Use: devtools.Command + " AUDIENCE", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return devtools.Main(args[0]) },
	}
}
