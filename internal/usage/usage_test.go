package usage

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/simlock/simlock/api"
)

const minute = 60_000

func mac(id string, slots int) api.Worker {
	return api.Worker{
		WorkerRef: api.WorkerRef{ID: id, Label: "mac-" + id}, Connection: api.Connected, Platforms: []string{api.IOS, api.Browser},
		Capacity: map[string]api.Capacity{api.IOS: {Slots: slots}, api.Browser: {Slots: 9}, api.Global: {MaxRunning: 9}},
	}
}

func equal[T any](t interface{ Fatalf(string, ...any) }, what string, got, want T) {
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}

func TestFiguresOfAWindowWorkedOutByHand(t *testing.T) {
	tally := NewTally(100*minute, 196*minute, "") // A step is a minute.
	for _, e := range []Entry{
		{At: 99 * minute, Name: Granted, Requester: "before", WorkerID: "a"},
		{At: 130 * minute, Name: Expired, Requester: "bo", WorkerID: "a", Took: 20 * minute, Queued: 5 * minute}, // Ahead of its grant, as another machine's may be.
		{At: 110 * minute, Name: Released, Requester: "ana", WorkerID: "a", Took: 40 * minute},
		{At: 110 * minute, Name: Granted, Requester: "bo", WorkerID: "a", Took: 6 * minute, Queued: 5 * minute, Detail: "booted"},
		{At: 108 * minute, Name: Rejected, Requester: "cy", Queued: 2 * minute, Detail: "timeout"},
		{At: 186 * minute, Name: Granted, Requester: "di", WorkerID: "b", Took: 3, Detail: "warm"},
		{At: 109 * minute, Name: Booted, WorkerID: "a", Took: 30_000},
		{At: 120 * minute, Name: "device.crash-detected", WorkerID: "a"},
	} {
		e.Platform = api.IOS
		tally.Add(DigestOf([]Entry{e}))
	}
	tally.AddLive([]api.Lease{{Platform: api.IOS, RequesterID: "di", GrantedAt: 186 * minute, Worker: api.WorkerRef{ID: "b"}}},
		[]api.Request{{RequesterID: "ed", Wants: []api.Want{{Platform: api.IOS}}, CreatedAt: 195 * minute, Progress: api.Progress{Stage: api.StageQueued}}})
	away := mac("c", 5)
	away.Connection = api.Disconnected
	out := tally.Usage([]api.Worker{mac("a", 1), mac("b", 1), away}, 2)

	equal(t, "the total", out.Total, api.Figures{
		Name: "total", Grants: 2, Warm: 1, WarmShare: 0.5, HeldUp: 1, TurnedAway: 1, Expired: 1, Incidents: 1,
		Wait:   api.Spread{Count: 2, P50: 3, P95: 6 * minute, P99: 6 * minute, Max: 6 * minute},
		Hold:   api.Spread{Count: 2, P50: 20 * minute, P95: 40 * minute, P99: 40 * minute, Max: 40 * minute},
		Boot:   api.Spread{Count: 1, P50: 30_000, P95: 30_000, P99: 30_000, Max: 30_000},
		HeldMs: 40 * minute, QueuedMs: 8 * minute, Slots: 2, Utilization: 0.2083,
	})
	ios := out.Platforms[0]
	equal(t, "the platforms, and the peak across a hand-over", []int{len(out.Platforms), ios.PeakLeased}, []int{1, 1})
	equal(t, "the step with two waiting", ios.Series[7], api.UsageStep{At: 107 * minute, Leased: 1, Waiting: 2, PeakLeased: 1})
	equal(t, "an idle step", ios.Series[30], api.UsageStep{At: 130 * minute})
	equal(t, "the busiest worker", []any{out.Workers[0].Label, out.Workers[0].Utilization, len(out.Workers)}, []any{"mac-a", 0.3125, 3})
	equal(t, "the requesters", []any{out.Requesters[0].Name, out.Requesters[1].Name, out.MoreRequesters}, []any{"bo", "ana", 3})
}

func TestTheVerdictSaysHowMuchRoomWouldHaveDone(t *testing.T) {
	// Jobs of ten minutes arrive at a steady pace, and one device serves them.
	for _, c := range []struct {
		jobs, everyMinutes int64
		slotsToday         int
		verdict, says      string
	}{
		{19, 4, 1, api.CapacityUnknown, "Too few"},
		{100, 10, 1, api.CapacityEnough, "0 of 100"},
		{100, 4, 1, api.CapacityShort, "99 of 100 requests queued for over 10 s or were turned away. With room for 3 instead of 1,"}, // The queue grows to 60.
		{100, 4, 3, api.CapacityShort, "Today's room for 3 should serve"},
	} {
		var entries []Entry
		for i := range c.jobs {
			queued := i * (10 - c.everyMinutes) * minute
			entries = append(entries, Entry{At: i * 10 * minute, Name: Granted, Platform: api.IOS, Queued: queued},
				Entry{At: (i + 1) * 10 * minute, Name: Released, Platform: api.IOS, Queued: queued, Took: 10 * minute})
		}
		tally := NewTally(0, 1000*minute, "a")
		tally.Add(DigestOf(entries))
		if ios := tally.Usage([]api.Worker{mac("a", c.slotsToday)}, 1).Platforms[0]; ios.Verdict != c.verdict || !strings.Contains(ios.Advice, c.says) {
			t.Errorf("%+v: %s: %s", c, ios.Verdict, ios.Advice)
		}
	}
}

func TestEachGroupsPercentilesAreThoseOfItsOwnSortedDurations(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tally, waited := NewTally(0, 1, "a"), map[string][]api.Millis{}
		for range rapid.IntRange(1, 400).Draw(t, "grants") {
			who, took := rapid.SampledFrom([]string{"one", "two", "three"}).Draw(t, "who"), rapid.Int64Range(0, 365*24*60*minute).Draw(t, "took")
			tally.Add(DigestOf(ForFigures([]Entry{{Name: Granted, Requester: who + rapid.SampledFrom([]string{"", "/run-a", "/run-b"}).Draw(t, "run"), Took: took}})))
			waited[who] = append(waited[who], api.Millis(took))
		}
		for _, row := range tally.Usage(nil, 3).Requesters {
			sorted := slices.Sorted(slices.Values(waited[row.Name]))
			at := func(percent int) api.Millis { return sorted[(percent*len(sorted)+99)/100-1] }
			equal(t, row.Name, row.Wait, api.Spread{Count: len(sorted), P50: at(50), P95: at(95), P99: at(99), Max: at(100)})
		}
	})
}

func TestEachOfManyRequestersIsCountedOnce(t *testing.T) {
	const requesters = 5000
	tally := NewTally(0, requesters*minute, "a")
	for round := range 2 {
		entries := make([]Entry, requesters)
		for i := range entries {
			entries[i] = Entry{At: requesters * minute, Name: Released, Requester: strconv.Itoa(i), Took: int64(i + round)}
		}
		for part := range slices.Chunk(entries, 1000) {
			tally.Add(DigestOf(part))
		}
	}
	out := tally.Usage(nil, 1)
	equal(t, "the leader, its time and the others", []any{out.Requesters[0].Name, out.Requesters[0].HeldMs, out.MoreRequesters},
		[]any{strconv.Itoa(requesters - 1), api.Millis(2*requesters - 1), requesters - 1})
}

func TestADigestGivesBackItsEntriesAndDamageIsNoticed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entries := rapid.SliceOfN(rapid.Make[Entry](), 0, 5).Draw(t, "entries")
		packed := Pack(entries)
		if d, err := Unpack(string(packed)); err != nil || !slices.Equal(slices.Collect(d.Entries()), entries) {
			t.Fatalf("unpacked %v, %v", d, err)
		}
		at := rapid.IntRange(0, len(packed)-1).Draw(t, "at")
		packed[at] ^= rapid.ByteMin(1).Draw(t, "flipped")
		for _, damaged := range [][]byte{packed, packed[:at]} {
			if _, err := Unpack(string(damaged)); err == nil {
				t.Fatalf("%x was taken for a digest", damaged)
			}
		}
	})
}
