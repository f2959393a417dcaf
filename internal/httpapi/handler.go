package httpapi

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/console"
	"github.com/simlock/simlock/internal/service"
)

// The paths that need no token.
const (
	healthPath   = "/v1/healthz"
	documentPath = "/v1/openapi.json"
)

// handler lets a request in, and finds its route.
type handler struct {
	service *service.Service
	log     *slog.Logger
	mux     *http.ServeMux
	routes  huma.API
	console http.Handler
}

type sessionKey struct{}

func newHandler(svc *service.Service, log *slog.Logger) http.Handler {
	h := &handler{service: svc, log: log, mux: http.NewServeMux(), console: console.New(svc, log)}
	h.routes = newAPI(h.mux)
	h.mux.HandleFunc("/", h.noRoute)
	h.addReports()
	h.addRequests()
	h.addLeases()
	h.addTunnel()
	h.addEvents()
	h.addSession()
	h.addWorkers()
	h.addUsage()
	h.addDocument()
	return h
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if console.Serves(r.URL.Path) {
		h.console.ServeHTTP(w, r)
		return
	}
	if r.URL.Path == healthPath || r.URL.Path == documentPath {
		h.mux.ServeHTTP(w, r)
		return
	}
	secret, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !bearer {
		secret = ""
	}
	if r.URL.Path == api.UplinkPath {
		h.serveUplink(w, r, strings.TrimSpace(secret))
		return
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	session, err := h.service.Authenticate(strings.TrimSpace(secret), func() {
		cancel(api.Errorf(api.Unauthenticated, "the token was revoked; `simlock token create` makes another"))
	})
	if err != nil {
		refuse(err).write(w)
		return
	}
	defer session.Close()
	session.Far = fromAfar(r)
	// The mux would redirect an untidy path, and run a GET for a HEAD, which would take a lease's notices.
	if r.Method == http.MethodHead || path.Clean(r.URL.Path) != r.URL.Path {
		h.noRoute(w, r)
		return
	}
	r = r.WithContext(context.WithValue(ctx, sessionKey{}, session))
	r.Header.Del("Content-Type") // Every body is JSON, whatever `curl -d` calls it.
	h.mux.ServeHTTP(w, r)
}

// fromAfar reports whether a request came from another machine, as far as its connection or a proxy tells.
func fromAfar(r *http.Request) bool {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	own := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).AddrPort().Addr().Unmap()
	return !peer.Addr().IsLoopback() && peer.Addr() != own || r.Header.Get("Forwarded") != "" || r.Header.Get("X-Forwarded-For") != ""
}

func (h *handler) noRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		_, pattern := h.mux.Handler(&http.Request{Method: method, URL: r.URL})
		if strings.HasPrefix(pattern, method) && path.Clean(r.URL.Path) == r.URL.Path {
			allowed = append(allowed, method)
		}
	}
	refusal := refuse(api.Errorf(api.UnknownRequest, "there is no such route; %s lists them", documentPath))
	if refusal.status = http.StatusNotFound; allowed != nil {
		refusal.status = http.StatusMethodNotAllowed
		w.Header().Set("Allow", strings.Join(allowed, ", "))
	}
	refusal.write(w)
}

// route declares an operation, and gives its handler the caller's session.
func route[In, Out any](h *handler, op huma.Operation, handle func(context.Context, *service.Session, *In) (*Out, error)) {
	h.describe(&op)
	huma.Register(h.routes, op, func(ctx context.Context, in *In) (*Out, error) {
		session, _ := ctx.Value(sessionKey{}).(*service.Session)
		out, err := handle(ctx, session, in)
		if err == nil {
			return out, nil
		}
		h.logFailure(ctx, op.OperationID, err)
		return nil, refuse(err)
	})
}

// logFailure records what the caller is not told. It logs nothing of the request, which may hold a secret.
func (h *handler) logFailure(ctx context.Context, operation string, err error) {
	if api.CodeOf(err) == api.Internal && ctx.Err() == nil {
		h.log.Error("HTTP call failed", "operation", operation, "error", err.Error())
	}
}

// reply is an answer with nothing but a JSON body.
type reply[T any] struct{ Body T }

func answer[T any](body T, err error) (*reply[T], error) { return &reply[T]{body}, err }
