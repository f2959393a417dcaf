package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
)

// liveLine is the one line of progress on a terminal, redrawn each second.
type liveLine struct {
	text  string
	start time.Time
	timer *time.Timer
}

const clearLine = "\r\x1b[K"

func (o *output) progress(progress api.Progress) {
	if !o.human(os.Stderr) || os.Getenv("TERM") == "dumb" {
		o.aside(struct {
			Push string `json:"push"`
			api.Progress
		}{api.PushProgress, progress}, progress.Describe())
		return
	}
	o.mu.Lock()
	if o.live == nil {
		o.live = &liveLine{start: time.Now(), timer: time.AfterFunc(time.Second, o.redraw)}
	}
	o.live.text = progress.Describe()
	o.mu.Unlock()
	o.redraw()
}

func (o *output) redraw() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.live == nil {
		return
	}
	line := []rune(printable(fmt.Sprintf("[%v] %s", time.Since(o.live.start).Round(time.Second), o.live.text)))
	// A line that wrapped could not be cleared.
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 1 {
		line = line[:min(len(line), width-1)]
	}
	_, _ = fmt.Fprint(os.Stderr, clearLine+paint(string(line), "2"))
	o.live.timer.Reset(time.Second)
}

func (o *output) endProgress() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.live != nil {
		o.live.timer.Stop()
		o.live = nil
		_, _ = fmt.Fprint(os.Stderr, clearLine)
	}
}

func (o *output) push(kind string, push api.LeasePush, text string) {
	o.aside(struct {
		Push string `json:"push"`
		api.LeasePush
	}{kind, push}, text)
}

func (a *app) holderNotice(notice client.Notice) {
	switch notice.Kind {
	case api.PushDeviceUnhealthy:
		a.push(notice.Kind, notice.LeasePush, "the device crashed and is being restarted; the lease stands")
	case api.PushDeviceRecovered:
		a.push(notice.Kind, notice.LeasePush, strings.TrimSuffix("the device is back at "+notice.Address, " at ")+" with its data; start again whatever ran in it")
	case client.NoticeDisconnected:
		a.notice("the daemon went away; waiting for it to come back")
	case client.NoticeReconnected:
		a.notice("the daemon is back")
	case client.NoticeRenewFailed, client.NoticeStartFailed, client.NoticeRetrying:
		a.fail(notice.Err)
	}
}

// leaseLost says that a lease ended under its holder, and returns the exit status for that.
func (o *output) leaseLost(lost *client.LostError) error {
	o.push(api.PushLeaseLost, lost.LeasePush, lost.Error())
	if lost.Cause != nil {
		o.fail(lost.Cause)
	}
	return exit(api.ExitLeaseLost)
}
