package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/simlock/simlock/internal/lines"
)

// filter stands between the client and the SDK. Left alone, the SDK would end the session, and so every
// lease, at a line that it cannot read. It would also answer a call that was cancelled, which MCP forbids.
type filter struct {
	mu  sync.Mutex
	out io.WriteCloser
	// wanted says of each call that has no answer yet whether its client still waits.
	wanted sync.Map
}

// newTransport calls ended as soon as in ends. The SDK would first wait for the calls in flight.
func newTransport(in io.Reader, out io.WriteCloser, ended func()) mcp.Transport {
	f := &filter{out: out}
	passed, pass := io.Pipe()
	go func() {
		defer func() { _ = pass.Close() }()
		defer ended()
		for reader := lines.NewReader(bufio.NewReader(in), mcp.DefaultMaxLineLength-2); ; {
			line, err := reader.Next()
			if line = bytes.TrimSpace(line); errors.Is(err, lines.ErrTooLong) {
				err = f.refuse(jsonrpc.CodeInvalidRequest, "the line is over the limit of 16 MiB")
			} else if len(line) > 0 {
				err = errors.Join(err, f.receive(line, pass))
			}
			if err != nil {
				return
			}
		}
	}()
	return &mcp.IOTransport{Reader: passed, Writer: f}
}

func (f *filter) receive(line []byte, pass io.Writer) error {
	if !json.Valid(line) {
		return f.refuse(jsonrpc.CodeParseError, "the line is not JSON")
	}
	messages := []gjson.Result{gjson.ParseBytes(line)}
	if members := messages[0].Array(); len(members) > 0 { // The SDK fails on some batches, so each member goes alone.
		messages = members
	}
	if slices.ContainsFunc(messages, func(m gjson.Result) bool { _, err := jsonrpc.DecodeMessage([]byte(m.Raw)); return err != nil }) {
		return f.refuse(jsonrpc.CodeInvalidRequest, "the line is not a JSON-RPC message")
	}
	for _, message := range messages {
		f.note(message)
		if _, err := io.WriteString(pass, message.Raw+"\n"); err != nil {
			return err
		}
	}
	return nil
}

func (f *filter) note(message gjson.Result) {
	method, id := message.Get("method").Str, message.Get("id")
	switch {
	case method == "notifications/cancelled":
		f.wanted.CompareAndSwap(message.Get("params.requestId").Raw, true, false)
	case method != "" && id.Exists():
		f.wanted.Store(id.Raw, true)
	}
}

func (f *filter) refuse(code int, why string) error {
	_, err := fmt.Fprintf(f, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":"%s; send one JSON-RPC message on each line"}}`+"\n", code, why)
	return err
}

// Write takes one whole message.
func (f *filter) Write(message []byte) (int, error) {
	if wanted, _ := f.wanted.LoadAndDelete(gjson.GetBytes(message, "id").Raw); wanted == false {
		return len(message), nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.out.Write(message)
}

func (f *filter) Close() error { return f.out.Close() }
