package devtools

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/tidwall/gjson"
)

// A client's message is refused, or reaches the browser as one command on that client's session.
func FuzzCommands(f *testing.F) {
	for _, seed := range []string{
		`{"id": 5, "method": "Page.reload"}`, `{"id": 5, "sessionId": "theirs"}`, `{"id": 5, "sessionId": 1}`, `{"id": 5, "sessionId": ""}`,
		"{\"id\": 5}\x00{\"id\": 6}", `[{"id": 5}]`, ` {"id":1e99} `, `{"params": {"id": 5}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var sent bytes.Buffer
		p := newPipe(&sent)
		c := &client{pipe: p, session: "own"}
		p.sessions["own"], p.sessions["theirs"] = session{client: c}, session{client: new(client)}
		if err := c.forward(bytes.Clone(message)); err != nil {
			t.Fatal(err)
		}
		if sent.Len() == 0 {
			if len(c.unsent) != 1 || !gjson.GetBytes(c.unsent[0], "error.code").Exists() {
				t.Fatalf("it was answered with %q", c.unsent)
			}
			return
		}
		command, rest, _ := bytes.Cut(sent.Bytes(), []byte{0})
		if len(rest) > 0 || !json.Valid(command) || gjson.GetBytes(command, "[id,sessionId]").Raw != `[1,"own"]` {
			t.Fatalf("the browser got %q", sent.Bytes())
		}
	})
}
