package devtools

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// endpoints are the HTTP routes of Chrome's own port.
type endpoints struct {
	browser *pipe
	// id keeps an old WebSocket address from leading to a later browser on the port.
	id string
}

// Version is what a browser says of itself.
type Version struct {
	Browser              string `json:"Browser"`
	Protocol             string `json:"Protocol-Version"`
	UserAgent            string `json:"User-Agent"`
	V8                   string `json:"V8-Version"`
	WebKit               string `json:"WebKit-Version"`
	WebSocketDebuggerURL string `json:"webSocketDebuggerUrl"`
}

// Target is a tab, a frame or a worker.
type Target struct {
	Description          string `json:"description"`
	ID                   string `json:"id"`
	Title                string `json:"title"`
	Type                 string `json:"type"`
	URL                  string `json:"url"`
	WebSocketDebuggerURL string `json:"webSocketDebuggerUrl"`
}

func (e *endpoints) handler() http.Handler {
	routes := http.NewServeMux()
	for pattern, answer := range map[string]func(*http.Request) (any, error){
		"/json/version": e.version, "/json": e.list, "/json/list": e.list, "PUT /json/new": e.open,
		"/json/activate/{target}": e.activate, "/json/close/{target}": e.close,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			value, err := answer(r)
			if text, plain := value.(string); err != nil {
				http.Error(w, err.Error(), http.StatusNotFound)
			} else if plain {
				_, _ = w.Write([]byte(text))
			} else {
				w.Header().Set("Content-Type", "application/json; charset=UTF-8")
				encoder := json.NewEncoder(w)
				encoder.SetEscapeHTML(false)
				encoder.SetIndent("", "   ") // Scripts pick lines out of it with grep.
				_ = encoder.Encode(value)
			}
		})
	}
	routes.HandleFunc("/json/protocol", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "a leased browser does not serve its protocol's description; use the client's own, with `local: true` in chrome-remote-interface", http.StatusNotFound)
	})
	routes.HandleFunc("/devtools/browser/"+e.id, func(w http.ResponseWriter, r *http.Request) {
		e.browser.attach(w, r, "Target.attachToBrowserTarget", "")
	})
	routes.HandleFunc("/devtools/page/{target}", func(w http.ResponseWriter, r *http.Request) {
		e.browser.attach(w, r, "Target.attachToTarget", r.PathValue("target"))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fromAPage(r) {
			http.Error(w, "a web page may not drive a browser; connect to 127.0.0.1 or localhost, with no Origin header", http.StatusForbidden)
			return
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
		routes.ServeHTTP(w, r)
	})
}

// fromAPage finds the requests of a page in any of this user's browsers, which could also point a name of its own at loopback.
func fromAPage(r *http.Request) bool {
	host := (&url.URL{Host: strings.ToLower(r.Host)}).Hostname()
	_, notAnIP := netip.ParseAddr(host)
	return r.Header.Get("Origin") != "" || notAnIP != nil && !strings.HasSuffix("."+host, ".localhost")
}

func (e *endpoints) version(r *http.Request) (any, error) {
	v, err := e.browser.call(r.Context(), "Browser.getVersion", params{})
	return Version{
		Browser: v.Get("product").Str, Protocol: v.Get("protocolVersion").Str, UserAgent: v.Get("userAgent").Str,
		V8: v.Get("jsVersion").Str, WebKit: "537.36 (" + v.Get("revision").Str + ")",
		WebSocketDebuggerURL: "ws://" + r.Host + "/devtools/browser/" + e.id,
	}, err
}

// list has the most recently used tab first.
func (e *endpoints) list(r *http.Request) (any, error) {
	found, err := e.browser.call(r.Context(), "Target.getTargets", params{})
	targets := []Target{}
	for _, info := range found.Get("targetInfos").Array() {
		targets = append(targets, targetOf(r, info))
	}
	e.browser.mu.Lock()
	defer e.browser.mu.Unlock()
	slices.SortStableFunc(targets, func(a, b Target) int { return cmp.Compare(e.browser.used[b.ID], e.browser.used[a.ID]) })
	return targets, err
}

func targetOf(r *http.Request, info gjson.Result) Target {
	id := info.Get("targetId").Str
	return Target{
		ID: id, Title: info.Get("title").Str, Type: info.Get("type").Str, URL: info.Get("url").Str,
		WebSocketDebuggerURL: "ws://" + r.Host + "/devtools/page/" + id,
	}
}

func (e *endpoints) open(r *http.Request) (any, error) {
	address, _, _ := strings.Cut(r.URL.RawQuery, "&")
	if unescaped, err := url.PathUnescape(address); err == nil {
		address = unescaped
	}
	opened, err := e.browser.call(r.Context(), "Target.createTarget", params{"url": cmp.Or(address, "about:blank")})
	if err != nil {
		return nil, err
	}
	described, err := e.browser.call(r.Context(), "Target.getTargetInfo", params{"targetId": opened.Get("targetId").Str})
	return targetOf(r, described.Get("targetInfo")), err
}

func (e *endpoints) activate(r *http.Request) (any, error) {
	target := r.PathValue("target")
	_, err := e.browser.callThen(r.Context(), "Target.activateTarget", params{"targetId": target}, func(gjson.Result) { e.browser.use(target) })
	return "Target activated", err
}

func (e *endpoints) close(r *http.Request) (any, error) {
	_, err := e.browser.call(r.Context(), "Target.closeTarget", params{"targetId": r.PathValue("target")})
	return "Target is closing", err
}
