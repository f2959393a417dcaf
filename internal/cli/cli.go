// Package cli is the command line: one file for each command. It reaches the daemon only through client.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/home"
	"github.com/simlock/simlock/internal/version"
)

// Serve runs a daemon in this process until ctx ends, and calls listening once the home has one.
type Serve func(ctx context.Context, h home.Home, listening func()) error

// app is what every command shares.
type app struct {
	*output
	to      destination
	settled target
	remotes client.Remotes
	// principal, if set, replaces the usual identity.
	principal string
	// asAgent does without the local admin role.
	asAgent bool
	// viaGateway says that the target was found to be a gateway.
	viaGateway atomic.Bool
}

// exit ends the program with a status, when all that there was to say has been said.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Commands is the tree of commands, for the manual to describe. Only Main can run it.
func Commands() *cobra.Command { return (&app{output: new(output)}).root(nil) }

func (a *app) root(serve Serve) *cobra.Command {
	root := &cobra.Command{
		Use:   "simlock",
		Short: "Lease a clean, booted simulator, emulator or browser of your own",
		Example: `  simlock run --platform browser -- npm test
  simlock lease --platform ios --device "iPhone 16" --detach`,
		Version: version.Version, SilenceErrors: true, SilenceUsage: true,
	}
	root.SetVersionTemplate("simlock {{.Version}}\n")
	root.PersistentFlags().BoolVar(&a.asJSON, "json", false, "print JSON, on a terminal too")
	a.to.addFlags(root)
	root.AddGroup(&cobra.Group{ID: "use", Title: "Use a device:"}, &cobra.Group{ID: "look", Title: "Look:"}, &cobra.Group{ID: "operate", Title: "Operate:"})
	root.AddGroup(&cobra.Group{ID: "agents", Title: "For coding agents:"})
	for group, commands := range map[string][]*cobra.Command{
		"use":     {a.run(), a.lease(), a.release(), a.env(), a.screenshot(), a.open(), a.tool("simctl"), a.tool("adb"), a.tunnel()},
		"agents":  {a.setup(), a.instructions(), a.mcp()},
		"look":    {a.status(), a.list(), a.catalog(), a.events(), a.stats(), a.console()},
		"operate": {a.daemon(serve), a.config(), a.warm(), a.baseline(), a.doctor(), a.cleanup(), a.nuke(), a.tokens(), a.remote(), a.gateway(serve), a.worker()},
	} {
		for _, command := range commands {
			command.GroupID = group
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.guard(), a.shim(), a.hold(), a.tidy(), devtoolsRelay(), adbRelay())
	// Cobra's own would answer a mistyped shell with its help and success, for a profile to source.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = showHelp
	}
	return root
}

// Main runs a command line and returns its exit status.
func Main(args []string, serve Serve) int {
	a := &app{output: new(output)}
	root := a.root(serve)

	// Whatever fails before a command runs is a mistake on the command line.
	running := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		running = true
		return notEmpty(cmd, "url", "remote") // Or an unset variable would send the command elsewhere.
	}
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if err != nil && !running {
		err = usage(command, "%s", strings.Join(strings.Fields(err.Error()), " "))
	}
	if status, ok := errors.AsType[exit](err); ok {
		return int(status)
	} else if err != nil {
		a.failEval(command, args)
		a.fail(err)
		return api.CodeOf(err).ExitCode()
	}
	return 0
}

// failEval gives a shell that waits for exports something that fails. Evaluating nothing
// succeeds, and the command after it would run unfenced.
func (a *app) failEval(command *cobra.Command, args []string) {
	// A mistake before the flag keeps it from being parsed.
	exporting := command.Name() == "lease" && slices.Contains(args, "--export-env")
	if exporting || command.Name() == "env" {
		_ = a.print(exporting || !a.asJSON, api.Fields{}, func(p *page) { p.line("false") })
	}
}

func usage(command *cobra.Command, format string, args ...any) error {
	return api.Errorf(api.Usage, "%s; see `%s --help`", fmt.Sprintf(format, args...), command.CommandPath())
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: showHelp}
	parent.AddCommand(commands...)
	return parent
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// exactly wants one argument for each name.
func exactly(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("%s is missing", names[len(args)])
		}
		if len(args) > len(names) {
			return fmt.Errorf("unexpected argument %q (quote a value that has spaces)", args[len(names)])
		}
		return nil
	}
}

func (a *app) local() client.Local {
	self, _ := os.Executable() // Without it, the one on PATH serves.
	return client.Local{
		Home: a.remotes.Home, Principal: cmp.Or(a.principal, client.Identity()), Executable: self,
		Admin: !a.asAgent, Credential: cmp.Or(a.to.Token, os.Getenv("SIMLOCK_ADMIN_TOKEN")), Notice: a.notice,
	}
}

// connect starts the daemon if need be, and passes on what it has to say about its config.
func (a *app) connect(ctx context.Context) (*client.Conn, error) {
	t, err := a.target()
	if err != nil {
		return nil, err
	}
	conn, err := t.Start(ctx)
	if err == nil {
		a.notices(conn.Welcome.Warnings)
		if t.remote == nil && conn.Mismatch == nil && conn.Welcome.Version != version.Version && a.human(os.Stderr) {
			a.notice(fmt.Sprintf("the daemon is version %s and this is %s; `simlock daemon stop`, or for a service `daemon install`, makes way for this one and ends no lease", conn.Welcome.Version, version.Version))
		}
		a.viaGateway.Store(conn.Welcome.Gateway)
	}
	return conn, err
}

// ask runs one operation on a connection of its own.
func ask[In, Out any](ctx context.Context, a *app, op api.Op[In, Out], in In) (out Out, err error) {
	conn, err := a.connect(ctx)
	if err != nil {
		return out, err
	}
	defer conn.Close()
	return client.Call(ctx, conn, op, in)
}

// show runs one operation and prints its result: with text for a person at a terminal, else as JSON.
func show[In, Out any](cmd *cobra.Command, a *app, op api.Op[In, Out], in In, text func(*page, Out)) error {
	out, err := ask(cmd.Context(), a, op, in)
	if err != nil {
		return err
	}
	return a.result(out, func(p *page) { text(p, out) })
}
