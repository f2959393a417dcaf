package guest

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simlock/simlock/e2e/standin/droid"
	"github.com/simlock/simlock/internal/await"
)

func (g *Guest) properties() map[string]string {
	major, _, _ := strings.Cut(g.spec.Level, ".")
	model, device := "sdk_gphone64_x86_64", "emu64xa"
	if droid.HostABI() == "arm64-v8a" {
		model, device = "sdk_gphone64_arm64", "emu64a"
	}
	releases := map[string]string{"32": "12", "33": "13", "34": "14", "35": "15", "36": "16", "37": "17"}
	properties := map[string]string{
		"init.svc.bootanim":        "running",
		"ro.boot.qemu.avd_name":    g.spec.AVDName,
		"ro.build.version.release": releases[major],
		"ro.build.version.sdk":     major,
		"ro.kernel.qemu":           "1",
		"ro.product.cpu.abi":       droid.HostABI(),
		"ro.product.device":        device,
		"ro.product.manufacturer":  "Google",
		"ro.product.model":         model,
		"ro.product.name":          model,
		"ro.sf.lcd_density":        strconv.Itoa(g.spec.Density),
	}
	if g.reached(g.schedule.bootCompleted) {
		properties["sys.boot_completed"] = "1"
		properties["dev.bootcomplete"] = "1"
		properties["init.svc.bootanim"] = "stopped"
	}
	maps.Copy(properties, g.Memory().Properties)
	return properties
}

func (p *process) getprop() int {
	properties := p.guest.properties()
	if len(p.args) == 0 {
		for _, key := range slices.Sorted(maps.Keys(properties)) {
			p.print("[%s]: [%s]", key, properties[key])
		}
		return 0
	}
	if value := properties[p.arg(0)]; value != "" {
		return p.print("%s", value)
	}
	return p.print("%s", p.arg(1))
}

func (p *process) setprop() int {
	if len(p.args) != 2 || strings.HasPrefix(p.arg(0), "ro.") {
		return p.fail(1, "Failed to set property '%s' to '%s'.", p.arg(0), p.arg(1))
	}
	p.guest.update(func() { p.guest.memory.Properties[p.arg(0)] = p.arg(1) })
	return 0
}

func (p *process) getconf() int {
	switch {
	case p.arg(0) != "PAGE_SIZE" && p.arg(0) != "PAGESIZE":
		return p.unsupported()
	case p.guest.spec.LargePages:
		return p.print("16384")
	}
	return p.print("4096")
}

func (p *process) date() int {
	now := p.guest.Memory().Clock.UTC()
	_, operands := p.options()
	switch strings.Join(operands, " ") {
	case "":
		return p.print("%s", now.Format(time.UnixDate))
	case "+%s":
		return p.print("%d", now.Unix())
	}
	return p.unsupported()
}

func (p *process) id() int {
	uid, user := 2000, "shell"
	p.guest.update(func() {
		if p.guest.root {
			uid, user = 0, "root"
		}
	})
	switch {
	case p.name == "whoami":
		return p.print("%s", user)
	case p.arg(0) == "-u":
		return p.print("%d", uid)
	}
	return p.print("uid=%[1]d(%[2]s) gid=%[1]d(%[2]s)", uid, user)
}

func (p *process) log() int {
	tag, words := "log", p.args
	if p.arg(0) == "-t" && len(words) > 1 {
		tag, words = words[1], words[2:]
	}
	line := "I " + tag + ": " + strings.Join(words, " ")
	p.guest.update(func() { p.guest.memory.Log = append(p.guest.memory.Log, line) })
	return 0
}

func (p *process) logcat() int {
	if slices.Contains(p.args, "-c") {
		p.guest.update(func() { p.guest.memory.Log = nil })
		return 0
	}
	p.print("--------- beginning of main")
	follow := !slices.Contains(p.args, "-d") && !slices.Contains(p.args, "-t")
	for shown := 0; ; {
		memory := p.guest.Memory()
		for _, line := range memory.Log[min(shown, len(memory.Log)):] {
			p.print("%s   500   500 %s", memory.Clock.UTC().Format("01-02 15:04:05.000"), line)
		}
		shown = len(memory.Log)
		if !follow || !await.Pause(p.ctx, 50*ms) {
			return 0
		}
	}
}

func (p *process) reboot() int {
	if p.arg(0) == "-p" {
		p.guest.host.PowerOff()
	} else {
		p.guest.host.Reboot()
	}
	return 0
}
