// Package manual describes the commands, errors and settings from their declarations, as man pages and in docs/.
// The binary does not link it.
package manual

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// family is a command and the visible ones under it, each before its own.
func family(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range children(command) {
		all = append(all, family(child)...)
	}
	return all
}

func children(command *cobra.Command) (visible []*cobra.Command) {
	for _, child := range command.Commands() {
		if child.IsAvailableCommand() {
			visible = append(visible, child)
		}
	}
	return visible
}

// option is a flag as --help shows it.
type option struct{ form, meaning string }

func options(flags *pflag.FlagSet) (all []option) {
	flags.VisitAll(func(flag *pflag.Flag) {
		alone := pflag.NewFlagSet("", pflag.ContinueOnError)
		alone.AddFlag(flag)
		if form, meaning, shown := strings.Cut(strings.TrimSpace(alone.FlagUsages()), "  "); shown {
			all = append(all, option{form, strings.TrimSpace(meaning)})
		}
	})
	return all
}
