package cli

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/simlock/simlock/internal/await"
	"github.com/simlock/simlock/internal/sameuser"
)

// browserPatience is how long a browser gets to start.
const browserPatience = 30 * time.Second

// browse opens a secret link, and waits until a browser has it. Other users can read a command line, so the
// browser is sent to a port that redirects only this user. A file would not do: a snap cannot read
// hidden or temporary folders, and a developer's .html files may open in an editor.
func browse(ctx context.Context, link string) error {
	program := "open"
	if runtime.GOOS != "darwin" {
		if program = "xdg-open"; os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY")+os.Getenv("BROWSER") == "" {
			return exec.ErrNotFound
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	path, fetched, routes := "/"+rand.Text(), make(chan struct{}, 1), http.NewServeMux()
	routes.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", link)
		w.Header().Set("Content-Length", "0")
		w.WriteHeader(http.StatusFound)
		if http.NewResponseController(w).Flush() == nil {
			await.Wake(fetched)
		}
	})
	server := &http.Server{Handler: routes}
	defer func() { _ = server.Close() }()
	go func() {
		_ = server.Serve(sameuser.Only(listener, sameuser.Forbidden, "paste the link that `simlock console` printed"))
	}()

	ctx, giveUp := context.WithTimeout(ctx, browserPatience)
	defer giveUp()
	opener := exec.Command(program, "http://"+listener.Addr().String()+path)
	opener.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // It may last as long as the browser.
	go func() {
		if opener.Run() != nil {
			giveUp()
		}
	}()
	select {
	case <-fetched:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
