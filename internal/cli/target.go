package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
)

// The variables that say where commands go.
const (
	envRemote    = "SIMLOCK_REMOTE"
	envURL       = "SIMLOCK_URL"
	envToken     = "SIMLOCK_TOKEN"
	envCAFile    = "SIMLOCK_CA_FILE"
	envPlaintext = "SIMLOCK_ALLOW_PLAINTEXT"
)

// destination is the flags that say where commands go.
type destination struct {
	name string
	client.Access
	// pinned leaves out the default remote, for a helper that serves a lease taken earlier.
	pinned bool
}

func (d *destination) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&d.name, "remote", "", "the `name` of a saved remote, or local (default $SIMLOCK_REMOTE, then the one in use)")
	flags.StringVar(&d.URL, "url", "", "a remote daemon's `URL`, or a fleet's with commas between (default $SIMLOCK_URL)")
	flags.StringVar(&d.Token, "token", "", "a remote's token (default $SIMLOCK_TOKEN), or a local operator's (default $SIMLOCK_ADMIN_TOKEN, then admin.token)")
	flags.StringVar(&d.CAFile, "ca-file", "", "a PEM `file` of the certificates to trust for a remote (default $SIMLOCK_CA_FILE)")
	flags.BoolVar(&d.AllowPlaintext, "allow-plaintext", false, "send the token over http to another machine (default $SIMLOCK_ALLOW_PLAINTEXT)")
	_ = root.RegisterFlagCompletionFunc("remote", completeRemote)
}

// target is the daemon that a command goes to.
type target struct {
	client.Endpoint
	// name is client.LocalName or a saved remote's, and empty for a bare URL.
	name string
	// remote is nil for the local daemon.
	remote *client.Remote
	// machine tells our fall-back identities from those of others with the same token. It is empty for the local daemon.
	machine string
}

// target is the one place that decides where commands go: flags, then variables, then `remote use`, then this machine.
func (a *app) target() (target, error) {
	if a.settled.Endpoint != nil {
		return a.settled, nil
	}
	name, access := a.to.name, a.to.Access
	if name != "" && access.URL != "" {
		return target{}, api.Errorf(api.Usage, "give only one of --remote and --url")
	}
	if name == "" {
		if access.URL = cmp.Or(access.URL, os.Getenv(envURL)); access.URL != "" {
			return a.remoteAt(withVariables(access))
		}
		name = os.Getenv(envRemote)
	}
	if name == "" && !a.to.pinned {
		saved, err := a.remotes.Load()
		if err != nil {
			return target{}, err
		}
		name = saved.Default
	}
	t, err := a.named(cmp.Or(name, client.LocalName))
	if err != nil || t.remote == nil || access == (client.Access{}) {
		return t, err
	}
	// Flags amend a saved remote. Variables do not, since they hold the token of another.
	saved := t.remote.Access
	return a.remoteAt(client.Access{
		URL: saved.URL, Token: cmp.Or(access.Token, saved.Token), CAFile: cmp.Or(access.CAFile, saved.CAFile), AllowPlaintext: access.AllowPlaintext || saved.AllowPlaintext,
	})
}

// settle keeps the target for the rest of a command that holds a lease, whatever `remote use` does meanwhile.
func (a *app) settle() (_ target, err error) {
	a.settled, err = a.target()
	return a.settled, err
}

func (a *app) named(name string) (target, error) {
	if name == client.LocalName {
		return target{Endpoint: a.local(), name: name}, nil
	}
	remote, err := a.remotes.Named(name)
	if err != nil {
		return target{}, err
	}
	return target{remote, name, remote, a.remotes.Machine()}, nil
}

func (a *app) remoteAt(access client.Access) (target, error) {
	remote := &client.Remote{Access: portable(access)}
	if err := remote.Check(); err != nil {
		return target{}, err
	}
	return target{remote, "", remote, a.remotes.Machine()}, nil
}

func withVariables(access client.Access) client.Access {
	allowed, _ := strconv.ParseBool(os.Getenv(envPlaintext))
	access.Token, access.CAFile = cmp.Or(access.Token, os.Getenv(envToken)), cmp.Or(access.CAFile, os.Getenv(envCAFile))
	access.AllowPlaintext = access.AllowPlaintext || allowed
	return access
}

// portable makes settings mean the same in any folder.
func portable(access client.Access) client.Access {
	if path, err := filepath.Abs(access.CAFile); err == nil && access.CAFile != "" {
		access.CAFile = path
	}
	access.Token = strings.TrimSpace(access.Token)
	return access
}

func (t target) String() string {
	if t.name != "" {
		return t.name
	}
	return t.remote.URL
}

// urls tell this daemon's leases from another's with the same ids. The local daemon has none.
func (t target) urls() string {
	if t.remote == nil {
		return ""
	}
	return t.remote.URL
}

// environment sends another simlock where this one goes. It has the token of a bare URL.
func (t target) environment() environment {
	if t.name != "" {
		return environment{set: map[string]string{envRemote: t.name}, unset: []string{envURL}}
	}
	return environment{unset: []string{envRemote}, set: map[string]string{
		envURL: t.remote.URL, envToken: t.remote.Token, envCAFile: t.remote.CAFile, envPlaintext: strconv.FormatBool(t.remote.AllowPlaintext),
	}}
}

// exported adds to a lease's environment what leads back to its daemon, but never a token, since it is printed.
func (t target) exported(env environment, chosen destination) environment {
	if t.remote == nil && chosen.name == "" {
		return env
	}
	ours := t.environment()
	for name, value := range ours.set {
		switch {
		case name == envToken && value == strings.TrimSpace(os.Getenv(name)):
		case name == envToken || value == "" || value == "false": // What the shell has is another remote's.
			ours.unset = append(ours.unset, name)
		default:
			env.set[name] = value
		}
	}
	env.unset = append(env.unset, slices.Sorted(slices.Values(ours.unset))...)
	return env
}

// identity is whom a lease is for: the agent, or else this process.
func (t target) identity() string { return cmp.Or(client.Agent(), t.here(client.Identity())) }

// here marks a name that is unique only on this machine.
func (t target) here(name string) string {
	if t.machine == "" {
		return name
	}
	return t.machine + ":" + name
}

// localOnly makes commands that act on this machine's files or processes refuse to when a remote is meant.
func (a *app) localOnly(commands ...*cobra.Command) []*cobra.Command {
	for _, command := range commands {
		command.PreRunE = func(cmd *cobra.Command, _ []string) error {
			t, err := a.target()
			if err == nil && t.remote != nil {
				err = api.Errorf(api.Usage, "`%s` acts only on the machine that it runs on, and commands now go to %s; run it there, or add --remote local", cmd.CommandPath(), t)
			}
			return err
		}
	}
	return commands
}
