// Package lines reads a peer's lines, and unlike bufio.Scanner carries on after one that is too long.
package lines

import (
	"bufio"
	"errors"
)

// ErrTooLong is for a line past the limit.
var ErrTooLong = errors.New("the line is too long")

// Reader reads lines of bounded length.
type Reader struct {
	from     *bufio.Reader
	limit    int
	skipping bool
}

// NewReader takes lines of up to limit bytes before their end.
func NewReader(from *bufio.Reader, limit int) *Reader {
	return &Reader{from: from, limit: limit}
}

// Next returns a line, which is valid until the next call. It reports one that is too long
// as soon as it is, and skips the rest of it.
func (r *Reader) Next() ([]byte, error) {
	var line []byte
	for {
		part, err := r.from.ReadSlice('\n')
		unfinished := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case r.skipping:
			if r.skipping = unfinished; !unfinished {
				return nil, err
			}
		case len(line)+len(part) > r.limit+len("\n"):
			r.skipping = unfinished
			return nil, ErrTooLong
		case unfinished:
			line = append(line, part...)
		case line == nil:
			return part, err
		default:
			return append(line, part...), err
		}
	}
}
