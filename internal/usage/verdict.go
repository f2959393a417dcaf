package usage

import (
	"fmt"

	"github.com/simlock/simlock/api"
)

// A platform is short of capacity once one request in this many suffers, and cannot be judged on fewer.
const oneIn = 20

func (t *Tally) judge(p *api.PlatformUsage, g *group) {
	asked, suffered := p.Grants+p.TurnedAway+p.Cancelled, p.HeldUp+p.TurnedAway
	seen := fmt.Sprintf("%d of %d requests queued for over %d s or were turned away.", suffered, asked, heldUpAfter/1000)
	switch {
	case asked < oneIn:
		p.Verdict, p.Advice = api.CapacityUnknown, "Too few requests to judge. "+seen
	case suffered*oneIn < asked:
		p.Verdict, p.Advice = api.CapacityEnough, fmt.Sprintf("Capacity was enough. %s The most leased at once was %d.", seen, p.PeakLeased)
	default:
		p.Verdict, p.Needed = api.CapacityShort, t.needed(g, int64(p.Hold.P50))
		p.Advice = fmt.Sprintf("More capacity would help. %s With room for %d instead of %d, 95%% would not have queued.", seen, p.Needed, p.Slots)
		if p.Needed <= p.Slots {
			p.Advice = fmt.Sprintf("%s Today's room for %d should serve 95%% at once, so look for a limit that other platforms share, "+
				"a worker that was away, or capacity that was added since.", seen, p.Slots)
		}
	}
}

// needed replays the window as if nobody had queued, and finds the room that 95% of the requests would have met.
// The length of the queue would overstate that, since a small shortage builds a long one.
func (t *Tally) needed(platform *group, typicalHold int64) (room int) {
	replay, length := platform.replay, max(1, typicalHold)
	for _, askedAt := range platform.unserved {
		from, to := t.within(askedAt+length, length)
		replay.add(leased, from, to)
	}
	t.sortFromBit(replay, 1)
	arrivalsAt, open := make([]int32, len(replay)/2+1), 0
	for _, edge := range replay {
		if open += int(edge&startBit) - 1; edge&startBit != 0 {
			arrivalsAt[open]++
		}
	}
	for served := 0; 100*served < 95*(len(replay)/2); served += int(arrivalsAt[room]) {
		room++
	}
	return room
}
