package usage

import (
	"regexp"
	"slices"
	"strings"

	"github.com/simlock/simlock/api"
)

// Filter judges entries that have been through ForSearch.
type Filter struct {
	api.EventFilter
	courtesy
}

// NewFilter folds a filter's texts as ForSearch does.
func NewFilter(f api.EventFilter) *Filter {
	f.Text, f.WorkerID = strings.ToLower(strings.TrimSpace(f.Text)), strings.ToLower(f.WorkerID)
	if regexp.MustCompile(`(^|\.)(lse|dev|req)_[0-9a-f-]+$`).MatchString(f.Text) {
		f.Text = shortID(f.Text)
	}
	return &Filter{EventFilter: f}
}

// What an entry can satisfy.
const (
	fitsName = 1 << iota
	fitsPlatform
	fitsWorker
	fitsText
)

// Find appends the numbers of the entries that fit, newest first.
func (f *Filter) Find(found []int64, d *Digest) []int64 {
	f.giveWay()
	fits, wanted := make([]uint8, d.end), uint8(fitsName|fitsText)
	d.texts[textName].mark(fits, fitsName, f.takesName)
	if f.Platform != "" {
		wanted |= fitsPlatform
		d.texts[textPlatform].mark(fits, fitsPlatform, func(word string) bool { return word == f.Platform })
	}
	if f.WorkerID != "" {
		wanted |= fitsWorker
		d.texts[textWorkerID].mark(fits, fitsWorker, func(word string) bool { return word == f.WorkerID })
	}
	hasText := func(word string) bool { return strings.Contains(word, f.Text) }
	for text := range texts {
		if c := &d.texts[text]; hasText(c.joined) {
			c.mark(fits, fitsText, hasText)
		}
	}
	for row := d.end - 1; row >= d.first; row-- {
		if fits[row] == wanted {
			found = append(found, d.numbers[numberSeq].get(row))
		}
	}
	return found
}

func (f *Filter) takesName(name string) bool {
	return (f.Renewals || name != "lease.renewed") &&
		(len(f.Names) == 0 || slices.ContainsFunc(f.Names, func(start string) bool { return strings.HasPrefix(name, start) }))
}

// mark sets a flag for the rows whose word passes a test. It tests each word only once.
func (c *textColumn) mark(rows []uint8, flag uint8, test func(word string) bool) {
	flags := make([]uint8, c.words)
	for place := range flags {
		if test(c.word(place)) {
			flags[place] = flag
		}
	}
	var room [512]int64
	for row, place := range c.places.decode(room[:], 0, len(rows)) {
		rows[row] |= flags[place]
	}
}
