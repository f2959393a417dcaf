package usage

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"slices"
	"strings"

	"github.com/simlock/simlock/api"
)

// names numbers the names of one grouping, and adds up how long each held devices.
// With a name for each process, a map would take a quarter of the time that a long log needs.
type names struct {
	// slots is a hash table. Each has the upper half of a name's hash above its number plus one.
	slots []uint64
	seed  maphash.Seed
	all   []string
	held  []int64
	// fetched keeps the compiler from dropping the reads of expect.
	fetched uint64
}

// newNames has room for up to most names.
func newNames(most int) names {
	slots := make([]uint64, 1<<bits.Len(uint(most+most/2)))
	clear(slots) // New memory that is read before it is written faults twice.
	return names{slots: slots, seed: maphash.MakeSeed(), all: make([]string, 0, most), held: make([]int64, 0, most)}
}

// expect fetches the slots of a column's words into the cache. Here their misses overlap, which in number they cannot.
func (n *names) expect(c *textColumn) {
	hashes := make([]uint64, 0, 512)
	for place := range c.words {
		hashes = append(hashes, maphash.String(n.seed, c.word(place)))
	}
	for _, hash := range hashes {
		n.fetched += *n.slot(hash)
	}
}

func (n *names) slot(at uint64) *uint64 { return &n.slots[at&uint64(len(n.slots)-1)] }

func (n *names) number(name string) int32 {
	hash := maphash.String(n.seed, name)
	for at := hash; ; at++ {
		slot := n.slot(at)
		if *slot == 0 {
			n.all, n.held = append(n.all, name), append(n.held, 0)
			*slot = hash>>32<<32 | uint64(len(n.all))
		}
		if number := int32(*slot) - 1; *slot>>32 == hash>>32 && n.all[number] == name {
			return number
		}
	}
}

// leaders makes groups for those who held devices longest, and counts the rest. The empty name is neither.
func (n *names) leaders(limit int) (leaders []*group, others int) {
	order := func(a, b int32) int {
		if n.held[a] != n.held[b] {
			return cmp.Compare(n.held[b], n.held[a])
		}
		return strings.Compare(n.all[a], n.all[b])
	}
	var best []int32
	for number := range int32(len(n.all)) {
		if n.all[number] == "" {
			continue
		}
		if others++; len(best) < limit || order(number, best[limit-1]) < 0 {
			at, _ := slices.BinarySearchFunc(best, number, order)
			best = slices.Insert(best, at, number)[:min(len(best)+1, limit)]
		}
	}
	for _, number := range best {
		leaders = append(leaders, &group{Figures: api.Figures{Name: n.all[number], HeldMs: api.Millis(n.held[number])}, number: number})
	}
	return leaders, others - len(leaders)
}
