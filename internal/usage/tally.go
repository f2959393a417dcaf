package usage

import (
	"cmp"

	"github.com/simlock/simlock/api"
)

// The ways to group.
const (
	byPlatform = iota
	byWorker
	byRequester
	groupings
)

// textOf says which text names each grouping.
var textOf = [groupings]int{textPlatform, textWorkerID, textRequester}

// Tally gathers the entries of a window, in any order. Where each process is a requester there are very many,
// so figures are worked out only at the end, for those that are listed.
type Tally struct {
	from, to int64
	lone     string
	parts    []part
	sorter

	// The rest is what survey finds.
	names        [groupings]names
	workerLabels map[int32]string
	counts       [kinds]int
	// spans goes by a platform's number, and then by the kind of span.
	spans [][2]int
}

// part is a digest, and the numbers that survey gave its words, plus one.
type part struct {
	*Digest
	names [groupings][]int32
}

// NewTally starts on a window. Entries that name no worker are lone's, which is "" on a gateway.
func NewTally(from, to api.Millis, lone string) *Tally {
	return &Tally{from: int64(from), to: int64(to), lone: lone, workerLabels: map[int32]string{}}
}

// Add takes entries of ForFigures.
func (t *Tally) Add(d *Digest) {
	t.giveWay()
	t.parts = append(t.parts, part{Digest: d})
}

// AddLive counts the time of leases and requests that have yet to end, and so to say how long they took.
func (t *Tally) AddLive(leases []api.Lease, requests []api.Request) {
	var entries []Entry
	for _, l := range leases {
		entries = append(entries, Entry{
			Name: nameOfLive, At: t.to, Took: t.to - int64(l.GrantedAt), Platform: l.Platform, Requester: agentOf(l.RequesterID), WorkerID: l.Worker.ID, WorkerLabel: l.Worker.Label,
		})
	}
	for _, r := range requests {
		for _, want := range r.Wants {
			if r.Stage == api.StageQueued {
				entries = append(entries, Entry{Name: nameOfLive, At: t.to, Queued: t.to - int64(r.CreatedAt), Platform: want.Platform, Requester: agentOf(r.RequesterID)})
			}
		}
	}
	t.Add(DigestOf(entries))
}

// survey numbers the names in the window, adds up how long each held devices, and counts what will need memory.
func (t *Tally) survey(workers []api.Worker) {
	for by, text := range textOf {
		most := len(workers)
		for i := range t.parts {
			t.giveWay()
			p := &t.parts[i]
			p.names[by], most = make([]int32, p.texts[text].words), most+p.texts[text].words
		}
		t.names[by] = newNames(most)
	}
	t.spans = make([][2]int, cap(t.names[byPlatform].all))
	var b block
	for i := range t.parts {
		t.surveyPart(&t.parts[i], &b)
	}
	for _, w := range workers {
		t.numberWorker(w.ID, w.Label)
	}
}

func (t *Tally) surveyPart(p *part, b *block) {
	t.giveWay()
	b.load(p.Digest)
	t.names[byRequester].expect(&p.texts[textRequester])
	for i, kind := range b.kinds {
		if b.at[i] < t.from {
			continue
		}
		t.counts[kind]++
		var start, end int64
		if kind.holds() {
			start, end = t.within(b.at[i], b.took[i])
		}
		for by := range groupings {
			known := &p.names[by][b.places[by][i]]
			if *known == 0 {
				*known = 1 + t.number(by, p.Digest, p.first+i)
			}
			if end > start {
				t.names[by].held[*known-1] += end - start
			}
		}
		spans := &t.spans[p.names[byPlatform][b.places[byPlatform][i]]-1]
		if end > start {
			spans[leased]++
		} else if b.queued[i] > 0 {
			spans[waiting]++
		}
	}
}

func (t *Tally) number(by int, d *Digest, row int) int32 {
	name := d.texts[textOf[by]].get(row)
	if by == byWorker {
		return t.numberWorker(name, d.texts[textWorkerLabel].get(row))
	}
	return t.names[by].number(name)
}

func (t *Tally) numberWorker(id, label string) int32 {
	number := t.names[byWorker].number(cmp.Or(id, t.lone))
	if label != "" {
		t.workerLabels[number] = label
	}
	return number
}

// within is the part of a span that lies in the window, counted from the window's start.
func (t *Tally) within(end, length int64) (from, to int64) {
	return min(max(end-max(0, length), t.from), t.to) - t.from, min(end, t.to) - t.from
}
