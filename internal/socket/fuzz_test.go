package socket

import (
	"bufio"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/lines"
)

// A ~ stands for half the limit, so that small inputs cross it.
func FuzzFrames(f *testing.F) {
	for _, stream := range []string{
		`{"id":1,"type":"status.get"}` + "\n" + `{"id":"a","type":"x","payload":[]}`, `{"id":-1e9,"TYPE":"x"}` + "\r\n\n[]\n", `{"id":{},"type":7}`,
		"~~\n1\n", "~~x\n1\n", "1\n~~~", "~~x",
	} {
		f.Add(stream)
	}
	half := strings.Repeat("x", api.MaxFrameBytes/2)
	f.Fuzz(func(t *testing.T, stream string) {
		stream = strings.Replace(stream, "~", half, 5) + "\n"
		reader := lines.NewReader(bufio.NewReader(strings.NewReader(stream)), api.MaxFrameBytes)
		for sent := range strings.Lines(stream) {
			line, err := reader.Next()
			for line == nil && err == nil { // The end of a line that was skipped.
				line, err = reader.Next()
			}
			if tooLong := len(sent) > api.MaxFrameBytes+1; tooLong != errors.Is(err, lines.ErrTooLong) || !tooLong && string(line) != sent {
				t.Fatalf("%d bytes, %.40q, were read as %d, %.40q, %v", len(sent), sent, len(line), line, err)
			}
			frame, err := parseFrame(line)
			if err != nil {
				if api.CodeOf(err) != api.BadFrame || len(err.Error()) > 500 {
					t.Fatalf("%.80q was refused with %.600v", line, err)
				}
				continue
			}
			if answer, err := json.Marshal(outgoing{ID: frame.ID}); err != nil || frame.Type == "" || strings.ContainsAny(string(answer), "\n") {
				t.Fatalf("%.80q was accepted, and cannot be answered: %v", line, err)
			}
		}
	})
}
