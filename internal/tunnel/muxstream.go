package tunnel

import (
	"slices"
	"sync"

	"github.com/xtaci/smux"
)

var pieces = sync.Pool{New: func() any { return new([pieceBytes]byte) }}

// withPiece lends a buffer for writing to smux. After a write that fails, smux may still send from it,
// and a pooled one would hold another caller's data by then. So it is used again only after a success.
func withPiece(write func(piece []byte) error) error {
	piece := pieces.Get().(*[pieceBytes]byte)
	err := write(piece[:])
	if err == nil {
		pieces.Put(piece)
	}
	return err
}

// MuxStream is a smux stream that is done with a buffer when Write returns, since it writes from a copy.
type MuxStream struct{ *smux.Stream }

func (s MuxStream) Write(p []byte) (written int, err error) {
	err = withPiece(func(own []byte) error {
		for piece := range slices.Chunk(p, pieceBytes) {
			n, err := s.Stream.Write(own[:copy(own, piece)])
			if written += n; err != nil {
				return err
			}
		}
		return nil
	})
	return written, err
}
