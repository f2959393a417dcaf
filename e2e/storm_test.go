package e2e

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/client"
	"github.com/simlock/simlock/internal/daemon/daemontest"
	"github.com/simlock/simlock/internal/must"
	"github.com/simlock/simlock/internal/proc"
)

var kills = flag.Int("kills", 15, "how often the kill storm kills the daemon")

// storm kills the daemon again and again under clients who note all that they are promised.
type storm struct {
	*host
	url      string
	over     atomic.Bool
	answered atomic.Int64

	mu sync.Mutex
	// promised has a line for each acknowledgement, which the event log must bear out.
	promised map[string]bool
	browsers map[string]bool
	counts   map[string]int
}

func TestEveryAcknowledgementOutlivesAStormOfKills(t *testing.T) {
	t.Parallel()
	chrome, port := standInChrome(t), daemontest.FreePort(t)
	s := &storm{url: fmt.Sprint("http://127.0.0.1:", port), promised: map[string]bool{}, browsers: map[string]bool{}, counts: map[string]int{}}
	s.host = newBrowserHost(t, 24, `"warmPool": {"enabled": true}`, fmt.Sprintf(`"http": {"enabled": true, "port": %d}, "drivers": {"browser": {"executable": %q}}`, port, chrome))
	veteran := s.lease("browser", "--ttl", "4h")
	veteransBrowser := browserAt(veteran.Device.Address)
	mustContain(t, veteransBrowser, "ws://")

	ctx, stop := context.WithCancel(context.Background())
	var clients, readers sync.WaitGroup
	defer func() { stop(); clients.Wait(); readers.Wait() }()
	logs := s.startReaders(ctx, &readers)
	for i, way := range s.ways() {
		clients.Go(func() { s.work(ctx, fmt.Sprint("client-", i), way) })
	}
	killed := 0
	for killed < *kills && !t.Failed() {
		if s.killOne() {
			if killed++; killed%50 == 0 {
				s.checkDatabase()
			}
		}
	}
	s.ok("daemon", "start")
	s.over.Store(true)
	defer time.AfterFunc(patience, stop).Stop()
	if clients.Wait(); ctx.Err() != nil {
		t.Fatal("a client was left waiting")
	}
	must.Equal(t, "the browser that was leased before the first kill", browserAt(veteran.Device.Address), veteransBrowser)
	s.ok("release", veteran.Lease.ID)
	s.ok("nuke", "--delete-devices", "--yes")

	log := s.wholeLog()
	s.checkLog(log)
	for name, read := range logs {
		s.eventually("the reader over "+name+" has caught up", func() bool { return len(read()) >= len(log) })
		if got := read()[:len(log)]; toJSON(s.host, got) != toJSON(s.host, log) {
			t.Errorf("the reader over %s got another log", name)
		}
	}
	s.checkDatabase()
	s.checkFiles(log)
	t.Logf("%d kills, %d events, %v", killed, len(log), s.counts)
}

// killOne starts a daemon, as some clients do too, and kills the one that wins while it starts or after a few answers.
func (s *storm) killOne() (killed bool) {
	ours := s.start("daemon", "run")
	defer func() { _ = ours.Process.Kill(); ours.wait() }()
	if rand.N(10) == 0 {
		time.Sleep(rand.N(40 * time.Millisecond))
		_ = ours.Process.Kill()
		if killed = ours.wait() == -1; killed {
			s.count("kills during a start")
		}
		return killed
	}
	var daemon proc.Ref
	s.eventually("a daemon answers", func() bool {
		conn, err := client.Local{Home: s.home}.Dial(context.Background())
		if err != nil {
			return false
		}
		defer conn.Close()
		status, err := client.Call(context.Background(), conn, api.OpStatus, api.None{})
		if err == nil {
			daemon, err = proc.Find(status.PID)
		}
		return err == nil
	})
	// Answers measure a life, so that a slow machine sees as much as a fast one.
	enough := s.answered.Load() + rand.N[int64](60)
	s.eventually("clients are answered", func() bool { return s.answered.Load() >= enough })
	time.Sleep(rand.N(20 * time.Millisecond))
	must.Succeed(s, daemon.Signal(syscall.SIGKILL))
	s.awaitExit(daemon)
	return true
}

func (s *storm) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

func (s *storm) promise(way, event, leaseID string, detail any) {
	s.answered.Add(1)
	s.count(way + " " + strings.TrimPrefix(event, "lease."))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.promised[fmt.Sprint(event, " ", leaseID, " ", detail)] = true
}

// persist repeats a call while its outcome is unknown, and reports whether it had to.
func persist(ctx context.Context, call func() error) (repeated bool, err error) {
	for ; ctx.Err() == nil; repeated = true {
		if err = call(); !slices.Contains([]api.Code{api.DaemonConnectionLost, api.RemoteUnreachable}, api.CodeOf(err)) {
			return repeated, err
		}
		time.Sleep(10*time.Millisecond + rand.N(40*time.Millisecond))
	}
	return repeated, ctx.Err()
}

func (s *storm) work(ctx context.Context, name string, way stormWay) {
	for round := 0; !s.over.Load(); round++ {
		if err := s.useOne(ctx, fmt.Sprint(name, ".", round), way); err != nil {
			s.Errorf("%s over %s, in round %d: %v", name, way.name, round, err)
			return
		}
	}
}

func (s *storm) useOne(ctx context.Context, key string, way stormWay) error {
	var lease api.Lease
	if _, err := persist(ctx, func() (err error) { lease, err = way.lease(ctx, key); return err }); err != nil {
		return fmt.Errorf("request: %w", err)
	}
	s.promise(way.name, "lease.granted", lease.ID, lease.DeviceID)
	if way.name == "WebSocket" { // A far caller is told no address, so the host is asked.
		if _, err := persist(ctx, func() error {
			grant, err := dialAndCall(ctx, client.Local{Home: s.home, Admin: true}.Dial, api.OpLeaseGet, api.LeaseChoice{LeaseID: lease.ID})
			lease.Address = grant.Lease.Address
			return err
		}); err != nil {
			return fmt.Errorf("ask for the address: %w", err)
		}
	}
	browser := browserAt(lease.Address)
	s.mu.Lock()
	used := s.browsers[browser]
	s.browsers[browser] = true
	s.mu.Unlock()
	if browser == "" || used {
		return fmt.Errorf("%s has the browser %q, which is not running or not new", lease.ID, browser)
	}
	for range rand.N(4) {
		if time.Sleep(rand.N(50 * time.Millisecond)); way.renew == nil {
			continue
		}
		var deadline api.Millis
		if _, err := persist(ctx, func() (err error) { deadline, err = way.renew(ctx, lease.ID); return err }); err != nil {
			return fmt.Errorf("renew: %w", err)
		}
		s.promise(way.name, "lease.renewed", lease.ID, float64(deadline))
	}
	if now := browserAt(lease.Address); now != browser {
		return fmt.Errorf("the browser of %s went from %q to %q", lease.ID, browser, now)
	}
	repeated, err := persist(ctx, func() error { return way.release(ctx, lease.ID) })
	if err != nil && (!repeated || api.CodeOf(err) != api.UnknownLease) {
		return fmt.Errorf("release: %w", err)
	}
	s.promise(way.name, "lease.released", lease.ID, api.ReasonExplicit)
	return nil
}

func (s *storm) checkLog(log []api.Event) {
	granted, holders := map[any]bool{}, map[any]string{}
	for i, e := range log {
		must.Equal(s, "seq", e.Seq, int64(i+1))
		detail := map[string]string{"lease.granted": "deviceId", "lease.renewed": "newDeadline", "lease.released": "reason"}[e.Event]
		delete(s.promised, fmt.Sprint(e.Event, " ", e.Payload["leaseId"], " ", e.Payload[detail]))
		if e.Event == "lease.expired" || e.Event == "device.crash-detected" || e.Event == "device.quarantined" {
			s.Errorf("no kill of the daemon should cause %+v", e)
		}
		device, requester := e.Payload["deviceId"], fmt.Sprint(e.Payload["requester"])
		if e.Event == "lease.granted" {
			if granted[device] || granted[requester] { // A requester here asks for one device, once.
				s.Errorf("a second grant in %+v", e)
			}
			granted[device], granted[requester], holders[device] = true, true, requester
		} else if e.Event == "lease.released" && strings.HasPrefix(holders[device], "mcp:") {
			delete(granted, holders[device]) // The server gives back a grant whose call failed, and the client then asks anew.
		}
	}
	if len(s.promised) > 0 {
		s.Errorf("these were acknowledged, and are not in the log: %v", s.promised)
	}
}

func (s *storm) checkDatabase() {
	db, err := sql.Open("sqlite", "file:"+s.homeFile("simlock.db")+"?mode=ro&_pragma=busy_timeout(30000)")
	must.Succeed(s, err)
	defer func() { _ = db.Close() }()
	var verdict string
	must.Succeed(s, db.QueryRow("PRAGMA integrity_check").Scan(&verdict))
	must.Equal(s, "the database's integrity", verdict, "ok")
}

// checkFiles looks for what devices and half-done writes left. The host looks for processes when the test ends.
func (s *storm) checkFiles(log []api.Event) {
	must.Succeed(s, filepath.WalkDir(s.home, func(path string, entry fs.DirEntry, err error) error {
		if name := filepath.Base(path); strings.HasPrefix(name, "dev_") || strings.HasPrefix(name, ".") && !strings.HasPrefix(name, ".simlock") {
			s.Errorf("%s was left", path)
		}
		return err
	}))
	for _, e := range log {
		if id, _ := e.Payload["deviceId"].(string); e.Event == "device.deleted" {
			if left, err := os.Lstat("/tmp/simlock-" + strings.ReplaceAll(id, "-", "")); err == nil {
				s.Errorf("/tmp/%s was left", left.Name())
			}
		}
	}
}
