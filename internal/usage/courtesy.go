package usage

import "time"

const stint = 200 * time.Microsecond

// courtesy lets others go first during a long scan. The kernel often wakes a renew's thread on the core
// that is scanning, where it would wait some milliseconds for the end of that time slice.
type courtesy struct{ next time.Time }

// giveWay is for the scan to call often. On a busy machine it gives away no more time than it keeps.
func (c *courtesy) giveWay() {
	if start := time.Now(); start.After(c.next) {
		yield()
		c.next = time.Now().Add(max(stint, time.Since(start)))
	}
}

// giveWayAt is for a loop whose turns are too short to read the clock in each.
func (c *courtesy) giveWayAt(turn int) {
	if turn%8192 == 0 {
		c.giveWay()
	}
}
