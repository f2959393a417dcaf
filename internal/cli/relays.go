package cli

import (
	"github.com/spf13/cobra"

	"github.com/simlock/simlock/internal/adb"
	"github.com/simlock/simlock/internal/devtools"
)

// devtoolsRelay runs beside each browser.
func devtoolsRelay() *cobra.Command {
	return &cobra.Command{
		Use: devtools.Command + " AUDIENCE", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return devtools.Main(args[0]) },
	}
}

// adbRelay runs beside each emulator.
func adbRelay() *cobra.Command {
	return &cobra.Command{
		Use: adb.Command + " PROGRAM SOCKET PORT AUDIENCE", Hidden: true, Args: cobra.ExactArgs(4),
		RunE: func(_ *cobra.Command, args []string) error { return adb.Main(args[0], args[1], args[2], args[3]) },
	}
}
