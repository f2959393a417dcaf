package usage

import "slices"

// sorter is a radix sort, since comparisons would take most of the time that a long log is allowed.
// It keeps its working memory from one sort to the next.
type sorter struct {
	spare []uint64
	courtesy
}

// sortFromBit sorts by the bits from one up.
func (s *sorter) sortFromBit(values []uint64, bit int) {
	const width, mask = 11, 1<<11 - 1
	if len(values) == 0 {
		return
	}
	s.spare = slices.Grow(s.spare[:0], len(values))
	from, to := values, s.spare[:len(values)]
	for highest := slices.Max(values); highest>>bit > 0; bit += width {
		s.giveWay()
		var starts [mask + 2]int32
		shift := uint(bit) % 64 // Known to be in range, it needs no check.
		for _, n := range from {
			starts[n>>shift&mask+1]++
		}
		for digit := range mask {
			starts[digit+1] += starts[digit]
		}
		for i, n := range from {
			s.giveWayAt(i)
			start := &starts[n>>shift&mask]
			to[*start], *start = n, *start+1
		}
		from, to = to, from
	}
	copy(values, from)
}
