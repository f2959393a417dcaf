package guest

import (
	"bufio"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	appsDir        = "/data/app"
	defaultPackage = "com.example.app"
)

// An APK here is any file. If it begins with "package=NAME", that is its name.
var packageLine = regexp.MustCompile(`^package=(\w+(?:\.\w+)*)`)

func systemPackages() []string {
	return []string{"android", "com.android.settings", "com.android.systemui", launcherPackage}
}

func (g *Guest) installedPackages() []string {
	entries, _ := g.disk.list(appsDir) // A removed folder holds no apps.
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (p *process) packageManager() int {
	name := p.arg(len(p.args) - 1)
	installed := slices.Contains(p.guest.installedPackages(), name)
	system := slices.Contains(systemPackages(), name)
	switch verb := p.arg(0); {
	case verb == "list" && p.arg(1) == "packages":
		return p.listPackages()
	case verb == "install":
		return p.install()
	case verb == "path" && installed:
		return p.print("package:%s/%s/base.apk", appsDir, name)
	case verb == "path" && system:
		return p.print("package:/system/framework/%s.apk", name)
	case verb == "path":
		return 1
	case verb == "uninstall":
		if !installed || p.guest.disk.remove(path.Join(appsDir, name), true) != nil {
			return p.packageFailure("DELETE_FAILED_INTERNAL_ERROR")
		}
		return p.print("Success")
	case verb == "clear" && (installed || system):
		return p.print("Success")
	case verb == "clear":
		return p.fail(1, "Failed")
	}
	return p.unsupported()
}

func (p *process) listPackages() int {
	if at := slices.Index(p.args, "--user"); at >= 0 { // There is only one.
		p.args = slices.Delete(p.args, at, min(at+2, len(p.args)))
	}
	letters, operands := p.options()
	var names []string
	if !strings.Contains(letters, "3") {
		names = systemPackages()
	}
	if !strings.Contains(letters, "s") {
		names = append(names, p.guest.installedPackages()...)
	}
	for _, name := range names {
		if len(operands) < 3 || strings.Contains(name, operands[2]) {
			p.print("package:%s", name)
		}
	}
	return 0
}

// install takes the APK from a file in the guest or, with -S SIZE, from its input.
func (p *process) install() int {
	flag := slices.Index(p.args, "-S")
	if flag < 0 {
		file, err := p.guest.disk.open(p.arg(len(p.args) - 1))
		if err != nil {
			return p.packageFailure("INSTALL_FAILED_INVALID_URI")
		}
		defer func() { _ = file.Close() }()
		return p.installFrom(file)
	}
	size, err := strconv.ParseInt(p.arg(flag+1), 10, 64)
	if err != nil {
		return p.unsupported()
	}
	return p.installFrom(exactReader{&io.LimitedReader{R: p.in, N: size}})
}

func (p *process) installFrom(source io.Reader) int {
	apk := bufio.NewReader(source)
	head, _ := apk.Peek(256) // A shorter file is fine, and a failure recurs below.
	name := defaultPackage
	if match := packageLine.FindSubmatch(head); match != nil {
		name = string(match[1])
	}
	if p.guest.disk.store(path.Join(appsDir, name, "base.apk"), apk) != nil {
		_ = p.guest.disk.remove(path.Join(appsDir, name), true)
		return p.packageFailure("INSTALL_PARSE_FAILED_NOT_APK")
	}
	return p.print("Success")
}

func (p *process) packageFailure(code string) int {
	p.print("Failure [%s]", code)
	return 1
}

// exactReader fails if its source ends before the limit.
type exactReader struct {
	limited *io.LimitedReader
}

func (r exactReader) Read(p []byte) (int, error) {
	n, err := r.limited.Read(p)
	if errors.Is(err, io.EOF) && r.limited.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
