package e2e

import "path/filepath"

// standInSystemctl starts the unit as systemd would, from its file alone, and stops only its main process.
const standInSystemctl = `cd "$HOME"
echo "$*" >>systemctl.log
[ ! -e no-bus ] && [ -n "$XDG_RUNTIME_DIR" ] || { echo "Failed to connect to bus" >&2; exit 1; }
case "$2" in
enable) echo "$3" >unit.path; ! flock -n "$SIMLOCK_HOME/launch.lock" echo "a command could start a rival now" ;;
start | restart)
	[ -e main.pid ] && grep -qs . "/proc/$(cat main.pid)/cmdline" && exit 0
	unit=$(cat unit.path)
	eval "exec env -i $(sed -n 's/^Environment=//p' "$unit" | tr '\n' ' ') $(sed -n 's/^ExecStart=//p' "$unit")" >/dev/null 2>&1 &
	echo $! >main.pid ;;
stop) [ -e main.pid ] && kill "$(cat main.pid)" && rm main.pid ;;
esac`

func (h *host) withSystemd() *host {
	return h.with("PATH=" + filepath.Dir(h.writeScript("bin/systemctl", standInSystemctl)) + ":" + h.getenv("PATH"))
}
