package browser

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/devtools"
)

const answerTimeout = 10 * time.Second

// loopback uses no proxy, and keeps no connection to a browser that is about to be destroyed.
var loopback = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

var errRefused = errors.New("refused the daemon")

func getJSON(ctx context.Context, url string, value any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := loopback.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusForbidden {
		why, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return fmt.Errorf("%w: %s", errRefused, bytes.TrimSpace(why))
	}
	return json.NewDecoder(response.Body).Decode(value)
}

func identify(ctx context.Context, address string) (self devtools.Version, err error) {
	err = getJSON(ctx, address+"/json/version", &self)
	return self, err
}

// pages lists the open tabs, the most recently used first.
func pages(ctx context.Context, address string) ([]devtools.Target, error) {
	var targets []devtools.Target
	err := getJSON(ctx, address+"/json/list", &targets)
	return slices.DeleteFunc(targets, func(t devtools.Target) bool { return t.Type != "page" }), err
}

func (b *browsers) Screenshot(ctx context.Context, d api.Device) ([]byte, error) {
	if err := b.running(d); err != nil {
		return nil, err
	}
	open, err := pages(ctx, d.Address)
	if err != nil {
		return nil, err
	}
	if len(open) == 0 {
		return nil, api.Errorf(api.BadRequest, "the browser has no open tab; open one first")
	}
	return ask(ctx, open[0].WebSocketDebuggerURL, "Page.captureScreenshot")
}

var errNoAnswer = errors.New("the browser did not answer")

// ask calls a method that takes no parameters, and returns the data in its result.
func ask(ctx context.Context, endpoint, method string) ([]byte, error) {
	conn, _, err := websocket.Dial(ctx, endpoint, &websocket.DialOptions{HTTPClient: loopback})
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(64 << 20)
	if err := wsjson.Write(ctx, conn, api.Fields{"id": 1, "method": method}); err != nil {
		return nil, err
	}
	for {
		var reply struct {
			ID     int
			Result struct{ Data []byte }
			Error  *struct{ Message string }
		}
		if err := wsjson.Read(ctx, conn, &reply); err != nil {
			return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
		}
		if reply.Error != nil {
			return nil, errors.New(reply.Error.Message)
		}
		if reply.ID == 1 {
			return reply.Result.Data, nil
		}
	}
}
