package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/config"
	"github.com/simlock/simlock/internal/home"
)

func (a *app) config() *cobra.Command {
	keys := func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return config.Keys(), cobra.ShellCompDirectiveNoFileComp
	}
	cmd := &cobra.Command{
		Use: "config", Short: "Show or change the settings", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.printConfig(cmd.Context(), "") },
	}
	set := &cobra.Command{
		Use: "set KEY VALUE", Short: "Change one setting", Args: exactly("the key", "the value"), ValidArgsFunction: keys,
		Long:    "Change one setting. A VALUE of - is read from stdin, which keeps a secret off the command line.",
		Example: "  simlock config set capacity.config.limits.browser.maxRunning 8",
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[1] == "-" {
				text, err := io.ReadAll(io.LimitReader(os.Stdin, api.MaxFrameBytes+1))
				if args[1] = strings.TrimSpace(string(text)); err != nil || args[1] == "" || len(text) > api.MaxFrameBytes {
					return usage(cmd, "stdin must hold the value, of up to 1 MiB")
				}
			}
			return a.editConfig(cmd.Context(), "Set", args[0], func(path string, m config.Machine) ([]string, error) { return config.Set(path, m, args[0], args[1]) })
		},
	}
	unset := &cobra.Command{
		Use: "unset KEY", Short: "Go back to a setting's default", Args: exactly("the key"), ValidArgsFunction: keys,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.editConfig(cmd.Context(), "Unset", args[0], func(path string, m config.Machine) ([]string, error) { return config.Unset(path, m, args[0]) })
		},
	}
	cmd.AddCommand(a.localOnly(set, unset)...)
	hintAfterArgument(set, "put -- before a value that starts with a dash")
	cmd.AddCommand(&cobra.Command{
		Use: "get KEY", Short: "Show one setting as the daemon has it", Args: exactly("the key"), ValidArgsFunction: keys,
		RunE: func(cmd *cobra.Command, args []string) error { return a.printConfig(cmd.Context(), args[0]) },
	}, &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of config.json", Args: exactly(),
		RunE: func(*cobra.Command, []string) error { return a.print(true, nil, indented(config.Schema())) },
	})
	return cmd
}

func indented(value any) func(*page) {
	return func(p *page) {
		text, _ := json.MarshalIndent(value, "", "  ") // It came from JSON, or is a schema.
		p.WriteString(string(escapeSteering(text)) + "\n")
	}
}

func (a *app) printConfig(ctx context.Context, key string) error {
	if key != "" && config.Declared(key) == nil {
		return api.Errorf(api.Usage, "%s", config.UnknownKey(key))
	}
	value, err := ask(ctx, a, api.OpConfig, api.None{})
	if err != nil {
		return err
	}
	for _, name := range strings.FieldsFunc(key, func(r rune) bool { return r == '.' }) {
		section, _ := value.(map[string]any)
		if value = section[name]; value == nil {
			return api.Errorf(api.Usage, "%s is not set. %s", key, config.Declared(key).Description)
		}
	}
	return a.result(value, indented(value))
}

func editConfigFile(edit func(string, config.Machine) ([]string, error)) (h home.Home, warnings []string, err error) {
	if h, err = home.Find(""); err != nil {
		return h, nil, err
	}
	machine, err := config.ThisMachine()
	if err == nil {
		err = h.Create()
	}
	if err != nil {
		return h, nil, err
	}
	if warnings, err = edit(h.Config(), machine); err != nil {
		return h, nil, api.Errorf(api.Usage, "%v", err)
	}
	return h, warnings, nil
}

func (a *app) editConfig(ctx context.Context, verb, key string, edit func(string, config.Machine) ([]string, error)) error {
	h, warnings, err := editConfigFile(edit)
	if err != nil {
		return err
	}
	a.notices(warnings)

	applied, effect := false, "It applies when the daemon starts."
	if conn, err := a.local().Dial(ctx); err == nil { // A daemon reads the file again for each connection.
		conn.Close()
		if applied, effect = true, "The running daemon has it now."; config.NeedsRestart(key) {
			applied, effect = false, "It applies after a restart: run `simlock daemon stop`, which ends no lease."
		}
		for _, warning := range conn.Welcome.Warnings {
			if strings.HasPrefix(warning, config.HTTPNotApplied) && strings.HasPrefix(key, "http") {
				a.notices([]string{warning})
				applied, effect = false, "The running daemon could not apply it."
			}
		}
	}
	return a.report(api.Fields{"key": key, "path": h.Config(), "applied": applied}, func(p *page) { p.line("%s %s in %s. %s", verb, key, h.Config(), effect) })
}
