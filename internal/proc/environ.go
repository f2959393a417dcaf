package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ShimDirName names the folder of shims that a lease puts on PATH.
const ShimDirName = "simlock-shims"

// allowed says who the user is and where tools are. Everything else may be a job's secret,
// a lease's variable, or the mark by which a CI runner kills a job's leftovers.
var allowed = []string{
	"HOME", "USER", "LOGNAME", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "XDG_RUNTIME_DIR",
	"DEVELOPER_DIR", "ANDROID_HOME", "ANDROID_SDK_ROOT", "JAVA_HOME",
}

// AllowedEnv is the part of our environment that the daemon and its devices may have.
func AllowedEnv() []string {
	env := []string{}
	for _, name := range allowed {
		value, ok := os.LookupEnv(name)
		if name == "PATH" {
			// A relative entry would mean something else in the daemon's folder.
			value = strings.Join(slices.DeleteFunc(filepath.SplitList(value), func(dir string) bool {
				return filepath.Base(dir) == ShimDirName || !filepath.IsAbs(dir)
			}), string(filepath.ListSeparator))
		}
		if ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Marked finds the user's processes that were started with a variable of this value.
func Marked(name, value string) (marked []Ref) {
	table, _ := processTable() // What cannot be seen cannot be found.
	for _, e := range table {
		entries, _ := startedWith(e.PID)
		if slices.Contains(strings.Split(string(entries), "\x00"), name+"="+value) {
			marked = append(marked, e.Ref)
		}
	}
	return marked
}

// DropInherited closes the descriptors that we inherited, but for the standard three and keep,
// which only stops reaching our children. A daemon that held a job's pipe or lock would stall that job.
func DropInherited(keep int) {
	dir, _ := os.Open("/dev/fd")
	open, _ := dir.Readdirnames(0) // On macOS, ReadDir would stat each one, and give up at Go's own kqueue.
	_ = dir.Close()
	for _, name := range open {
		fd, _ := strconv.Atoi(name)
		// Whatever we opened ourselves closes on exec, and what we inherited cannot.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd <= 2 || err != nil || flags&unix.FD_CLOEXEC != 0 {
			continue
		}
		if fd == keep {
			unix.CloseOnExec(fd)
		} else {
			_ = unix.Close(fd)
		}
	}
}
