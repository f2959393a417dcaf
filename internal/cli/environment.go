package cli

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/simlock/simlock/api"
)

// environment is a change to a process's variables.
type environment struct {
	set   map[string]string
	unset []string
}

// environmentOf is a grant's variables. With several devices each has them numbered from 1 as well,
// and the plain name goes to the first that has it.
func environmentOf(grant api.Grant) environment {
	env, all := environment{set: map[string]string{}}, grant.All()
	for i, g := range slices.Backward(all) {
		env.unset = append(env.unset, g.Shell.Unset...)
		for name, value := range g.Environment {
			if env.set[name] = value; len(all) > 1 {
				env.set[name+"_"+strconv.Itoa(i+1)], env.set["SIMLOCK_DEVICE_COUNT"] = value, strconv.Itoa(len(all))
			}
		}
	}
	return env
}

// fencedEnvironment adds the shims and settings that keep ordinary tools to the grant's devices.
func (a *app) fencedEnvironment(grant api.Grant) (environment, error) {
	env := environmentOf(grant)
	for _, g := range slices.Backward(grant.All()) {
		if len(g.Shell.Shims) > 0 {
			dir, err := writeShims(g.Shell.Shims)
			if err != nil {
				return env, fmt.Errorf("cannot write the shims that fence this lease: %w", err)
			}
			dir += string(filepath.ListSeparator)
			env.set["PATH"], env.set[envShimLease] = dir+strings.TrimPrefix(os.Getenv("PATH"), dir), g.Lease.ID
		}
	}
	err := a.keepToolsApart(&env, grant)
	return env, err
}

// enter changes our own environment, for a command to inherit and be found by.
func (e environment) enter() error {
	for _, name := range e.unset {
		if err := os.Unsetenv(name); err != nil {
			return err
		}
	}
	for name, value := range e.set {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

func (e environment) exports(p *page) {
	for _, name := range slices.Sorted(maps.Keys(e.set)) {
		p.WriteString("export " + name + "=" + shellQuote(e.set[name]) + "\n")
	}
	for _, name := range slices.Compact(e.unset) {
		if _, set := os.LookupEnv(name); set {
			p.line("unset %s", name)
		}
	}
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
