package usage

import (
	"math"
	"slices"

	"github.com/simlock/simlock/api"
)

// Usage works the figures out, once. Capacity is that of the workers as they are now.
func (t *Tally) Usage(workers []api.Worker, requesters int) api.UsageOutput {
	out := api.UsageOutput{From: api.Millis(t.from), To: api.Millis(t.to), Platforms: []api.PlatformUsage{}, Workers: []api.Figures{}, Requesters: []api.Figures{}}
	t.survey(workers)
	var s sheet
	s.list(byPlatform, &t.names[byPlatform], 1<<platformBits-1)
	s.list(byWorker, &t.names[byWorker], 1<<workerBits-1)
	out.MoreRequesters = s.list(byRequester, &t.names[byRequester], min(requesters, 1<<requesterBits-1))
	s.fill(t)
	s.rank(&t.sorter)
	platforms := s.listed[byPlatform][1:]
	for _, w := range workers {
		s.addSlots(w, s.listed[byWorker][s.places[byWorker][t.names[byWorker].number(w.ID)]], platforms)
	}

	slices.SortFunc(platforms, func(a, b *group) int {
		return slices.Index(api.Platforms(), a.Name) - slices.Index(api.Platforms(), b.Name)
	})
	for _, g := range platforms {
		platform := api.PlatformUsage{Figures: t.figures(g)}
		t.sortFromBit(g.load, 1)
		g.load.sweep(&platform, t.from, t.to, &t.courtesy)
		t.judge(&platform, g)
		out.Platforms, s.total.HeldMs = append(out.Platforms, platform), s.total.HeldMs+g.HeldMs
	}
	for _, g := range s.listed[byWorker][1:] {
		g.Label = t.workerLabels[g.number]
		out.Workers = append(out.Workers, t.figures(g))
	}
	for _, g := range s.listed[byRequester][1:] {
		out.Requesters = append(out.Requesters, t.figures(g))
	}
	s.total.Name = "total"
	out.Total = t.figures(&s.total)
	return out
}

// Slots is how many devices of a platform a worker has room for now.
func Slots(w api.Worker, platform string) int {
	if w.Connection != api.Connected || !slices.Contains(w.Platforms, platform) {
		return 0
	}
	return w.Capacity[platform].Slots
}

// addSlots counts only the platforms that were asked for, so that an unused one does not hide a full host.
func (s *sheet) addSlots(w api.Worker, g *group, platforms []*group) {
	for _, platform := range platforms {
		platform.Slots += Slots(w, platform.Name)
		g.Slots += Slots(w, platform.Name)
	}
	g.Slots = min(g.Slots, w.Capacity[api.Global].MaxRunning)
	s.total.Slots += g.Slots
}

func (t *Tally) figures(g *group) api.Figures {
	f := g.Figures
	f.Grants, f.Warm, f.QueuedMs = countOf(waits, &g.counts), g.counts[warmGrant], api.Millis(g.queued)
	f.TurnedAway, f.Cancelled, f.Failed = g.counts[turnedAway], g.counts[cancellation], g.counts[failure]
	f.Expired, f.Incidents = g.counts[expiry], g.counts[incident]
	f.Wait, f.Hold, f.Boot = g.rankings[waits].Spread, g.rankings[holds].Spread, g.rankings[boots].Spread
	f.WarmShare, f.Utilization = share(float64(f.Warm), float64(f.Grants)), share(float64(f.HeldMs), float64(f.Slots)*float64(t.to-t.from))
	return f
}

// share is rounded to four places, and 0 of nothing.
func share(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return math.Round(part/whole*1e4) / 1e4
}
