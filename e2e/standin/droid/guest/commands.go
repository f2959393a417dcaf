package guest

import (
	"strconv"
	"strings"
	"time"

	"github.com/simlock/simlock/internal/await"
)

// process is one running command. Each program is a method that returns its
// exit status.
type process struct {
	*shell
	stdio
	name string
	args []string
}

func programs() map[string]func(*process) int {
	succeed := func(*process) int { return 0 }
	return map[string]func(*process) int{
		"true":   succeed,
		"sync":   succeed,
		"false":  func(*process) int { return 1 },
		"echo":   (*process).echo,
		"exec":   (*process).exec,
		"exit":   (*process).exit,
		"export": (*process).export,
		"sh":     (*process).sh,
		"sleep":  (*process).sleep,
		"nc":     (*process).nc,

		"[":         (*process).test,
		"test":      (*process).test,
		"cat":       (*process).cat,
		"grep":      (*process).grep,
		"ls":        (*process).ls,
		"mkdir":     (*process).mkdir,
		"rm":        (*process).rm,
		"sha256sum": (*process).sha256sum,
		"touch":     (*process).touch,

		"date":    (*process).date,
		"getconf": (*process).getconf,
		"getprop": (*process).getprop,
		"setprop": (*process).setprop,
		"id":      (*process).id,
		"whoami":  (*process).id,
		"log":     (*process).log,
		"logcat":  (*process).logcat,
		"reboot":  (*process).reboot,

		"cmd":       (*process).cmd,
		"dumpsys":   (*process).dumpsys,
		"screencap": (*process).screencap,
		"service":   (*process).service,
		"am":        viaService("activity"),
		"input":     viaService("input"),
		"pm":        viaService("package"),
		"settings":  viaService("settings"),
		"wm":        viaService("window"),
	}
}

func (sh *shell) start(args []string, streams stdio) int {
	if len(args) == 0 {
		return 0
	}
	program, ok := programs()[strings.TrimPrefix(args[0], "/system/bin/")]
	if !ok {
		return streams.fail(127, "/system/bin/sh: %s: inaccessible or not found", args[0])
	}
	return program(&process{sh, streams, args[0], args[1:]})
}

// arg returns "" for an argument that was not given.
func (p *process) arg(n int) string {
	if n < 0 || n >= len(p.args) {
		return ""
	}
	return p.args[n]
}

// options separates the letters of all options from the other arguments.
func (p *process) options() (letters string, operands []string) {
	for _, arg := range p.args {
		if len(arg) > 1 && arg[0] == '-' {
			letters += arg[1:]
		} else {
			operands = append(operands, arg)
		}
	}
	return letters, operands
}

// unsupported fails loudly, so that no test passes on a command that did nothing.
func (p *process) unsupported() int {
	return p.fail(255, "%s: the stand-in does not implement %q", p.name, strings.Join(p.args, " "))
}

func (p *process) echo() int {
	if p.arg(0) == "-n" {
		_, err := p.out.Write([]byte(strings.Join(p.args[1:], " ")))
		return exitStatus(err == nil)
	}
	return p.print("%s", strings.Join(p.args, " "))
}

func (p *process) exec() int {
	p.exited = len(p.args) > 0
	return p.start(p.args, p.stdio)
}

func (p *process) exit() int {
	p.exited = true
	if status, err := strconv.Atoi(p.arg(0)); err == nil {
		return status
	}
	return p.status
}

func (p *process) export() int {
	for _, assignment := range p.args {
		if name, value, ok := strings.Cut(assignment, "="); ok {
			p.variables[name] = value
		}
	}
	return 0
}

func (p *process) sh() int {
	if len(p.args) > 0 && p.arg(0) != "-c" {
		return p.unsupported()
	}
	return p.guest.runShell(p.ctx, p.arg(1), p.stdio)
}

func (p *process) sleep() int {
	d, err := time.ParseDuration(p.arg(0) + "s")
	if err != nil {
		return p.fail(1, "sleep: Not a number '%s'", p.arg(0))
	}
	return exitStatus(await.Pause(p.ctx, d))
}
