package usage

import "github.com/simlock/simlock/api"

// heldUpAfter is time in the queue that a person or a job would notice.
const heldUpAfter = 10_000

// group gathers the figures of one row.
type group struct {
	api.Figures
	number   int32
	counts   [kinds]int
	queued   int64
	rankings [spreads]ranking

	// The rest is for platforms. replay has the leases as if nobody had queued, and unserved when those asked who have none.
	load, replay timeline
	unserved     []int64
}

// sheet is the rows that are listed.
type sheet struct {
	total group
	// listed starts with a group for all the names that are not shown. places goes by a name's number.
	listed [groupings][]*group
	places [groupings][]uint16
	// Each duration is packed above its places, so that one sort of integers ranks it in every group.
	durations [spreads][]uint64
}

// The bits that places take, which limit how many are listed.
const (
	platformBits, workerBits, requesterBits = 4, 14, 10

	placeBits = platformBits + workerBits + requesterBits
	// longest is what the other bits can hold: over two years.
	longest = 1<<(64-placeBits) - 1
)

// list makes groups for the leaders of a grouping, and counts the rest.
func (s *sheet) list(by int, n *names, limit int) (others int) {
	leaders, others := n.leaders(limit)
	s.listed[by], s.places[by] = append([]*group{{}}, leaders...), make([]uint16, len(n.all))
	for i, g := range leaders {
		s.places[by][g.number] = uint16(i + 1)
	}
	return others
}

func (s *sheet) at(places uint32) (platform, worker, requester *group) {
	return s.listed[byPlatform][places>>(workerBits+requesterBits)],
		s.listed[byWorker][places>>requesterBits%(1<<workerBits)],
		s.listed[byRequester][places%(1<<requesterBits)]
}

func (s *sheet) fill(t *Tally) {
	for spread := range s.durations {
		s.durations[spread] = make([]uint64, 0, countOf(spread, &t.counts))
	}
	for _, g := range s.listed[byPlatform][1:] {
		spans := t.spans[g.number]
		g.load, g.replay = make(timeline, 0, 2*(spans[leased]+spans[waiting])), make(timeline, 0, 2*spans[leased])
	}
	var b block
	for _, p := range t.parts {
		t.giveWay()
		b.load(p.Digest)
		for i, kind := range b.kinds {
			if b.at[i] >= t.from {
				place := func(by int) uint32 { return uint32(s.places[by][p.names[by][b.places[by][i]]-1]) }
				s.add(t, kind, b.at[i], b.took[i], b.queued[i], (place(byPlatform)<<workerBits|place(byWorker))<<requesterBits|place(byRequester))
			}
		}
	}
}

// rank finds the percentiles of every group.
func (s *sheet) rank(sorter *sorter) {
	for spread, durations := range s.durations {
		for _, groups := range append(s.listed[:], []*group{&s.total}) {
			for _, g := range groups {
				g.rankings[spread].start(countOf(spread, &g.counts))
			}
		}
		sorter.sortFromBit(durations, placeBits)
		for i, packed := range durations {
			sorter.giveWayAt(i)
			platform, worker, requester := s.at(uint32(packed % (1 << placeBits)))
			for _, g := range [...]*group{platform, worker, requester, &s.total} {
				g.rankings[spread].next(packed >> placeBits)
			}
		}
	}
}

func (s *sheet) add(t *Tally, kind kind, at, took, queued int64, places uint32) {
	platform, worker, requester := s.at(places)
	spread := spreadOf[kind]
	if spread != none {
		s.durations[spread] = append(s.durations[spread], uint64(min(took, longest))<<placeBits|uint64(places))
	}
	switch {
	case kind == turnedAway, kind == live && queued > 0:
		platform.unserved = append(platform.unserved, at-queued)
	case kind.holds():
		from, to := t.within(at, took)
		platform.load.add(leased, from, to)
		from, to = t.within(at-queued, took)
		platform.replay.add(leased, from, to)
	}
	for _, g := range [...]*group{platform, worker, requester, &s.total} {
		g.counts[kind]++
	}
	if queued <= 0 || spread == holds { // The grant of a lease that ended has counted its time in the queue.
		return
	}
	from, to := t.within(at, queued)
	platform.load.add(waiting, from, to)
	for _, g := range [...]*group{platform, worker, requester, &s.total} {
		if g.queued += to - from; queued > heldUpAfter && (spread == waits || kind == cancellation) {
			g.HeldUp++
		}
	}
}
