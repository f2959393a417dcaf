package usage

import (
	"github.com/simlock/simlock/api"
)

const steps = 96

// The kinds of span.
const (
	leased = iota
	waiting
)

// timeline has the edges of a platform's spans. Each is packed to sort by time, then ends before starts.
type timeline []uint64

const startBit, kindBit = 2, 1

func (l *timeline) add(kind int, start, end int64) {
	if end > start {
		*l = append(*l, uint64(start)<<2|startBit|uint64(kind), uint64(end)<<2|uint64(kind))
	}
}

// sweep walks through the sorted edges, and fills in all that depends on what happened at the same time.
func (l timeline) sweep(out *api.PlatformUsage, from, to int64, c *courtesy) {
	var open [2]int
	var now int64
	for i := range int64(steps) {
		c.giveWay()
		start, end := now, (to-from)*(i+1)/steps
		step := api.UsageStep{At: api.Millis(from + start)}
		for now < end {
			for ; len(l) > 0 && int64(l[0]>>2) <= now; l = l[1:] {
				open[l[0]&kindBit] += int(l[0]&startBit) - 1
			}
			length := end - now
			if len(l) > 0 {
				length = min(length, int64(l[0]>>2)-now)
			}
			step.Leased += float64(length) * float64(open[leased])
			step.Waiting += float64(length) * float64(open[waiting])
			step.PeakLeased = max(step.PeakLeased, open[leased])
			now += length
		}
		step.Leased, step.Waiting = share(step.Leased, float64(end-start)), share(step.Waiting, float64(end-start))
		out.Series, out.PeakLeased = append(out.Series, step), max(out.PeakLeased, step.PeakLeased)
	}
}
