package mcpserver

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/must"
)

func TestBadLinesCostNoLeaseAndACancelledCallGetsNoAnswer(t *testing.T) {
	r := &rig{T: t, daemon: startDaemon(t)}
	serverIn, lines := io.Pipe()
	answers, serverOut := io.Pipe()
	exited := make(chan error)
	go func() {
		exited <- Serve(t.Context(), Daemons{Foreground: client.LocalName, Find: r.find, Requester: func() string { return "ana" }}, serverIn, serverOut)
	}()
	reader := bufio.NewReader(answers)
	// say returns the next message that is not a notification, or the next progress.
	say := func(line string) gjson.Result {
		go func() { _, _ = io.WriteString(lines, line+"\r\n") }()
		for {
			text, err := reader.ReadString('\n')
			must.Succeed(t, err)
			if message := gjson.Parse(text); message.Get("id").Exists() || strings.Contains(text, "in the queue") {
				return message
			}
		}
	}
	call := func(id int, tool, arguments string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"_meta":{"progressToken":1},"name":%q,"arguments":%s}}`, id, tool, arguments)
	}
	say(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	lease := say(call(1, "lease_simulator", `{"platform":"ios","count":3}`)).Get("result.structuredContent.lease.id").Str
	must.Equal(t, "a lease was granted", lease != "", true)

	for line, code := range map[string]int64{"hello": -32700, `{"id":1`: -32700, `{} {}`: -32700, `{}`: -32600, `[]`: -32600, `[1]`: -32600, strings.Repeat("x", 17<<20): -32600} {
		must.Equal(t, fmt.Sprintf("the error for %.20s", line), say(line).Get("error.code").Int(), code)
	}

	const notification = `{"jsonrpc":"2.0","method":"notifications/initialized"},`
	must.Equal(t, "the answer to a batch", say("["+notification+notification+call(2, "list_devices", "{}")+"]").Get("id").Int(), 2)

	must.Equal(t, "a fourth device", say(call(3, "lease_simulator", `{"platform":"ios","name":"more"}`)).Get("method").Str, "notifications/progress")
	// A call under the same name waits for the cancelled one to end.
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":3}}`
	must.Equal(t, "the next answer", say(cancel+"\n"+call(4, "lease_simulator", `{"platform":"ios","name":"more","noWait":true}`)).Get("id").Int(), 4)
	must.Equal(t, "the lease is held", say(call(5, "lease_status", fmt.Sprintf(`{"leaseId":%q}`, lease))).Get("[id,result.structuredContent.held]").Raw, "[5,true]")

	go func() { _, _ = io.Copy(io.Discard, reader) }()
	must.Succeed(t, lines.Close())
	must.Succeed(t, <-exited)
}
