package browser

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/devtools"
	"github.com/simlock/simlock/internal/driver"
	"github.com/simlock/simlock/internal/driver/drivertest"
	"github.com/simlock/simlock/internal/must"
	"github.com/simlock/simlock/internal/proc"
)

var anyBrowser = api.Want{Platform: api.Browser}

// The driver starts its own program as the relay, which here is the test.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != devtools.Command {
		m.Run()
	} else if err := devtools.Main(os.Args[2]); err != nil {
		panic(err)
	}
}

func site(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `<!doctype html><meta name="viewport" content="width=device-width">`)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// evaluate opens url in the device's tab if that is blank, and returns the value of an expression there.
func evaluate(t *testing.T, d api.Device, url, expression string) string {
	t.Helper()
	open, err := pages(t.Context(), d.Environment["SIMLOCK_CDP_URL"])
	must.Succeed(t, err)
	conn, _, err := websocket.Dial(t.Context(), open[0].WebSocketDebuggerURL, nil)
	must.Succeed(t, err)
	defer func() { _ = conn.CloseNow() }()
	call := func(method string, params api.Fields) string {
		must.Succeed(t, wsjson.Write(t.Context(), conn, api.Fields{"id": 1, "method": method, "params": params}))
		var reply struct {
			Result struct{ Result struct{ Value any } }
		}
		must.Succeed(t, wsjson.Read(t.Context(), conn, &reply))
		return fmt.Sprint(reply.Result.Result.Value)
	}
	if open[0].URL == blankPage {
		call("Page.navigate", api.Fields{"url": url})
	}
	must.Succeed(t, await.Until(t.Context(), 10*time.Millisecond, func() (bool, error) {
		return call("Runtime.evaluate", api.Fields{"expression": "location.protocol + document.readyState"}) == "http:complete", nil
	}))
	return call("Runtime.evaluate", api.Fields{"expression": expression, "awaitPromise": true})
}

func processOf(t *testing.T, d api.Device) proc.Ref {
	var process proc.Ref
	must.Succeed(t, json.Unmarshal(d.DriverData, &process))
	return process
}

// withStore runs body with an IndexedDB store s, which unlike a fresh cookie is on disk once it commits.
func withStore(body string) string {
	return `new Promise(done => {
		const open = indexedDB.open("marks");
		open.onupgradeneeded = () => open.result.createObjectStore("marks");
		open.onsuccess = () => {
			const tx = open.result.transaction("marks", "readwrite", {durability: "strict"}), s = tx.objectStore("marks"), r = ` + body + `;
			tx.oncomplete = () => done(r.result);
		};
	})`
}

func TestConformance(t *testing.T) {
	t.Parallel()
	url := site(t)
	drivertest.Run(t, drivertest.Subject{
		Platform: api.Browser, Open: Open, Host: drivertest.NewHost(t, "{}"),
		Mark: func(t *testing.T, d api.Device, name string) {
			evaluate(t, d, url, withStore(`s.put("here", "`+name+`")`))
		},
		Marked: func(t *testing.T, d api.Device, name string) bool {
			return evaluate(t, d, url, withStore(`s.get("`+name+`")`)) == "here"
		},
		Crash: func(t *testing.T, d api.Device) { must.Succeed(t, processOf(t, d).Signal(syscall.SIGKILL)) },
	})
}

func TestModelsShapeThePage(t *testing.T) {
	t.Parallel()
	drv, url := drivertest.Open(t, Open, drivertest.NewHost(t, "{}")), site(t)
	for model, want := range map[string]string{
		"desktop": "1280,800,1,false,false",
		"phone":   "412,915,3,true,true",
		"tablet":  "800,1280,2,true,false",
	} {
		t.Run(model, func(t *testing.T) {
			device := drivertest.Boot(t, drv, api.Want{Platform: api.Browser, Model: model})
			got := evaluate(t, device, url, `[innerWidth, innerHeight, devicePixelRatio,
				matchMedia("(pointer: coarse)").matches, navigator.userAgent.includes("Mobile")].join()`)
			if got != want {
				t.Errorf("width, height, scale, touch, mobile = %s, want %s", got, want)
			}
			must.Equal(t, "navigator.webdriver", evaluate(t, device, url, "navigator.webdriver"), "false")
			if drv.Verify(t.Context(), device) == nil {
				t.Error("a browser that has been used passed Verify")
			}
			var targets []devtools.Target
			must.Succeed(t, getJSON(t.Context(), device.Address+"/json/list", &targets))
			if slices.ContainsFunc(targets, func(t devtools.Target) bool { return strings.Contains(t.URL, "omnibox") }) {
				t.Errorf("it draws an address bar that nobody sees: %v", targets)
			}
		})
	}
}

func TestAStrangerOnThePortIsNeverTakenForOurs(t *testing.T) {
	t.Parallel()
	drv := drivertest.Open(t, Open, drivertest.NewHost(t, "{}"))
	stranger, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	defer func() { _ = stranger.Close() }()
	device := drivertest.Record(t, drv, anyBrowser)
	_, err = drv.Create(t.Context(), device)
	must.Succeed(t, err)
	_, err = drv.(*browsers).start(t.Context(), device, stranger.Addr().(*net.TCPAddr).Port)
	if err == nil || !strings.Contains(err.Error(), "another program took") {
		t.Errorf("start on a taken port: %v", err)
	}
}

func TestADeletedProfileIsLostAndItsProcessStillEnds(t *testing.T) {
	t.Parallel()
	drv := drivertest.Open(t, Open, drivertest.NewHost(t, "{}"))
	device := drivertest.Boot(t, drv, anyBrowser)
	drivertest.Vanish(t, drv.Root().Dir(device.ID))
	if _, err := drv.Recover(t.Context(), device); !errors.Is(err, driver.ErrLost) {
		t.Errorf("Recover = %v, want ErrLost", err)
	}
	if alive, _ := processOf(t, device).Alive(); alive {
		t.Error("the browser still runs")
	}
}

// launchedBy opens a driver whose browser is a script. Its test must not be parallel:
// a child forked while the script is written would keep it from being run.
func launchedBy(t *testing.T, script string) (drv driver.Driver, path string) {
	path = filepath.Join(t.TempDir(), "chrome")
	must.Succeed(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	return drivertest.Open(t, Open, drivertest.NewHost(t, fmt.Sprintf(`{"drivers": {"browser": {"executable": %q}}}`, path))), path
}

func TestABrowserThatExitsIsQuoted(t *testing.T) {
	drv, _ := launchedBy(t, "[ $1 = --version ] && echo Chrome 1.2.3.4 || echo libnss3.so is missing")
	device := drivertest.Record(t, drv, anyBrowser)
	_, err := drv.Create(t.Context(), device)
	must.Succeed(t, err)
	if _, err := drv.Boot(t.Context(), device); err == nil || !strings.Contains(err.Error(), "libnss3.so is missing") {
		t.Errorf("Boot = %v", err)
	}
}

// As a snap's does, the launcher stays the same while the browser behind it changes.
func TestAnUpgradeBehindALauncherIsNoticed(t *testing.T) {
	chrome, err := findExecutable(drivertest.NewHost(t, "{}"))
	must.Succeed(t, err)
	drv, launcher := launchedBy(t, `[ -e "$0.new" ] && exec '`+chrome+`' "$@"; echo Chrome 1.2.3.4`)
	before := drivertest.Record(t, drv, anyBrowser).Spec.OSVersion
	must.Succeed(t, os.WriteFile(launcher+".new", nil, 0o600))
	drivertest.Boot(t, drv, anyBrowser)
	if after := drivertest.Record(t, drv, anyBrowser).Spec.OSVersion; before != "1.2.3.4" || after == before {
		t.Errorf("the version went from %s to %s", before, after)
	}
}

func TestASnapGetsARootThatItCanWrite(t *testing.T) {
	host := drivertest.NewHost(t, "{}", "HOME=/home/ana")
	if got := rootPath(host, "/snap/bin/chromium"); !strings.HasPrefix(got, "/home/ana/snap/chromium/common/") {
		t.Errorf("root = %q", got)
	}
}
