// Package console serves the web console: its files, and the calls that its scripts make.
//
// It sets no cookie, since a browser would share one with every other port of the host. A script keeps its
// sign-in in its own origin's storage and sends it in a header, so no other page's request carries it.
package console

import (
	"context"
	"embed"
	"encoding/json"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/service"
	"github.com/simlock/simlock/internal/version"
)

//go:embed web
var web embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// operations are all that a sign-in may call, so that it cannot be turned into a lease or a lasting token.
var operations = []string{
	api.OpUsage.Name, api.OpEventsSearch.Name, api.OpScreenshot.Name,
	api.OpRelease.Name, api.OpCancel.Name, api.OpWorkerDrain.Name, api.OpWorkerUndrain.Name,
}

const (
	maxBodyBytes = 16 << 10
	// quietWait bounds the wait for an event, since some changes have none.
	quietWait     = 3 * time.Second
	requestsShown = 200
)

type console struct {
	service *service.Service
	log     *slog.Logger
}

// Serves reports whether a path is the console's.
func Serves(path string) bool {
	return path == "/" || strings.HasPrefix(path+"/", api.ConsolePath)
}

// New makes the handler of the paths that Serves accepts.
func New(svc *service.Service, log *slog.Logger) http.Handler {
	c := &console{service: svc, log: log}
	files, _ := fs.Sub(web, "web") // The name is valid.
	mux := http.NewServeMux()
	for _, path := range []string{"/{$}", strings.TrimSuffix(api.ConsolePath, "/")} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "."+api.ConsolePath) // Relative, for a proxy that adds a prefix.
			w.WriteHeader(http.StatusFound)
		})
	}
	mux.Handle("GET "+api.ConsolePath, http.StripPrefix(api.ConsolePath, http.FileServerFS(files)))
	mux.Handle("POST "+api.ConsolePath+"api/{call}", http.NewCrossOriginProtection().Handler(http.HandlerFunc(c.serveCall)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		mux.ServeHTTP(w, r)
	})
}

func (c *console) serveCall(w http.ResponseWriter, r *http.Request) {
	out, err := c.call(w, r)
	if shot, ok := out.(api.Screenshot); ok && err == nil {
		w.Header().Set("Content-Type", "image/png")
		_, _ = w.Write(shot.PNG)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		failure := api.AsError(err)
		if failure.Code == api.Internal && r.Context().Err() == nil { // Its message may say how to reach a device.
			c.log.Debug("Console call failed", "call", r.PathValue("call"), "error", err.Error())
			failure = api.Errorf(api.Internal, "something failed inside the daemon; with log.level at debug, `simlock daemon logs` says what")
		}
		w.WriteHeader(failure.Code.HTTPStatus())
		out = api.Fields{"error": failure}
	}
	_ = json.NewEncoder(w).Encode(out) // Nobody is left to tell.
}

func (c *console) call(w http.ResponseWriter, r *http.Request) (any, error) {
	ctx, name := r.Context(), r.PathValue("call")
	secret := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if name == "sign-in" {
		return c.service.SignIn(ctx, secret)
	}
	session, err := c.service.SignedIn(secret)
	switch {
	case err != nil:
		return nil, err
	case name == "sign-out":
		return api.None{}, session.SignOut(ctx)
	case name == "overview":
		return c.overview(ctx, session, r.URL.Query().Get("seen"))
	case !slices.Contains(operations, name):
		return nil, api.Errorf(api.UnknownRequest, "the console has no call %.64q; use the HTTP API with a token", name)
	}
	payload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		return nil, api.Errorf(api.BadRequest, "cannot read the body, which may have up to %d bytes: %v", maxBodyBytes, err)
	}
	return service.Call{Session: session}.Do(ctx, name, payload)
}

type overview struct {
	service.Overview
	// Pending counts the requests, of which only the first are listed.
	Pending  int        `json:"pending"`
	Operator bool       `json:"operator"`
	Version  string     `json:"version"`
	Now      api.Millis `json:"now"`
	Epoch    string     `json:"epoch"`
	LastSeq  int64      `json:"lastSeq"`
}

// overview answers once the log has grown past the number seen, or has been quiet for a while.
func (c *console) overview(ctx context.Context, session *service.Session, seen string) (overview, error) {
	log := c.service.Store
	if grown := c.service.Backend.Logged(); seen == strconv.FormatInt(log.LastSeq(), 10) {
		select {
		case <-grown:
		case <-time.After(quietWait):
		case <-ctx.Done():
			return overview{}, context.Cause(ctx)
		}
	}
	out := overview{Operator: session.Admin, Version: version.Version, Epoch: log.Epoch(), LastSeq: log.LastSeq()}
	now, err := c.service.Overview(ctx)
	out.Pending, now.Requests = len(now.Requests), now.Requests[:min(len(now.Requests), requestsShown)]
	out.Overview, out.Now = now, api.At(time.Now())
	return out, err
}
