// Package cluster is a gateway's share of NATS: the embedded server, the streams that JetStream
// replicates, word of the other gateways, and pipes through them. It knows nothing of leases.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/simlock/simlock/internal/config"
)

// Each account's only user has its name. Devices has a route of its own between the servers,
// so that its traffic never queues ahead of the fleet's.
const (
	fleetAccount   = "FLEET"
	devicesAccount = "DEVICES"
	systemAccount  = "SYS"

	serverConfig = `
		accounts {
			FLEET   { users: [{user: FLEET,   password: %[1]q}], jetstream: enabled }
			DEVICES { users: [{user: DEVICES, password: %[1]q}] }
			SYS     { users: [{user: SYS,     password: %[1]q}] }
		}
		system_account: SYS`

	startTimeout = time.Minute
	// anySize leaves the limit to the disk. JetStream's own is three quarters of what is free at the start,
	// and it refuses a stream that may grow past that.
	anySize = 1 << 60
)

// Options say where a node keeps its data, and whom it meets.
type Options struct {
	Dir string
	// Name must be the same at each start, and no other gateway's.
	Name    string
	Cluster config.Cluster
	Log     *slog.Logger
}

// Node is one gateway's server, and its connections to it.
type Node struct {
	Options
	// Run tells this process from every other that has been a gateway.
	Run string

	clustered              bool
	server                 *server.Server
	fleet, devices, system *nats.Conn
	js                     jetstream.JetStream
	streams                []*Stream
	adopting               sync.Mutex
	putFailed              chan *Stream

	mu      sync.Mutex
	heard   map[string]time.Time // by Run
	company context.Context
	alone   context.CancelFunc
}

// Start returns once the server runs, which may be before it has met its peers.
func Start(options Options) (*Node, error) {
	clustered, err := options.Cluster.On()
	if err != nil {
		return nil, err
	}
	if !clustered && exists(filepath.Join(options.Dir, clusterStore)) && !exists(filepath.Join(options.Dir, loneStore)) {
		return nil, fmt.Errorf("this gateway is one of a cluster, which has its tokens and workers; set gateway.cluster again, or remove %s to start a new fleet", options.Dir)
	}
	n := &Node{Options: options, Run: rand.Text(), clustered: clustered, putFailed: make(chan *Stream, 1), heard: map[string]time.Time{}}
	n.company, n.alone = context.WithCancel(context.Background())
	if err := n.start(); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

func (n *Node) start() (err error) {
	password := rand.Text()
	settings := &server.Options{}
	if err := settings.ProcessConfigString(fmt.Sprintf(serverConfig, password)); err != nil {
		return err
	}
	settings.ServerName, settings.DontListen, settings.NoSigs = n.Name, true, true
	// The default is to sync every two minutes, which would lose what was acknowledged.
	settings.JetStream, settings.SyncAlways, settings.StoreDir = true, true, n.storeDir()
	settings.JetStreamMaxStore = anySize
	if n.clustered {
		if err := n.meetPeers(settings); err != nil {
			return err
		}
	}
	if n.server, err = server.NewServer(settings); err != nil {
		return err
	}
	log := &serverLog{Logger: n.Log, fatal: make(chan error, 1)}
	n.server.SetLogger(log, false, false)
	n.server.Start()
	for deadline := time.Now().Add(startTimeout); !n.server.ReadyForConnections(50 * time.Millisecond); {
		if len(log.fatal) > 0 || time.Now().After(deadline) {
			break
		}
	}
	if len(log.fatal) > 0 {
		return fmt.Errorf("cannot start the fleet's store: %w; check gateway.cluster.listen, and that the home's volume has room", <-log.fatal)
	}
	for account, conn := range map[string]**nats.Conn{fleetAccount: &n.fleet, devicesAccount: &n.devices, systemAccount: &n.system} {
		*conn, err = nats.Connect("", nats.InProcessServer(n.server), nats.UserInfo(account, password), nats.MaxReconnects(-1), nats.Timeout(startTimeout),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { n.Log.Debug("NATS: " + err.Error()) }))
		if err != nil {
			return fmt.Errorf("cannot reach the fleet's store: %w", err)
		}
	}
	n.js, err = jetstream.New(n.fleet, jetstream.WithPublishAsyncTimeout(5*callTimeout))
	return err
}

func (n *Node) storeDir() string {
	if n.clustered {
		return filepath.Join(n.Dir, clusterStore)
	}
	return filepath.Join(n.Dir, loneStore)
}

// Clustered reports whether the node has peers.
func (n *Node) Clustered() bool { return n.clustered }

func (n *Node) meetPeers(settings *server.Options) error {
	secure, err := sharedTLS(string(n.Cluster.Secret))
	host, port, _ := net.SplitHostPort(n.Cluster.Listen) // The config has checked it.
	settings.Cluster = server.ClusterOpts{
		Name: "simlock", Host: cmp.Or(host, "0.0.0.0"), TLSConfig: secure, TLSTimeout: 5, PoolSize: 1, PinnedAccounts: []string{devicesAccount},
		PingInterval: 2 * time.Second, MaxPingsOut: 3,
	}
	// The server meets no peer until it listens for clients. Only this process has their password.
	settings.DontListen, settings.Host, settings.Port = false, "127.0.0.1", server.RANDOM_PORT
	settings.Cluster.Port, _ = strconv.Atoi(port)
	for _, peer := range n.Cluster.Peers {
		settings.Routes = append(settings.Routes, &url.URL{Scheme: "nats", Host: peer})
	}
	return err
}

// Close stops the server, which first hands what it leads to a peer.
func (n *Node) Close() {
	for _, conn := range []*nats.Conn{n.fleet, n.devices, n.system} {
		if conn != nil {
			conn.Close()
		}
	}
	if n.server != nil {
		n.server.Shutdown()
		n.server.WaitForShutdown()
	}
}

// serverLog passes on the server's warnings, and keeps its last words from ending the process.
type serverLog struct {
	*slog.Logger
	fatal chan error
}

func (l *serverLog) Tracef(string, ...any)           {}
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Noticef(format string, v ...any) { l.Debug(fmt.Sprintf(format, v...)) }
func (l *serverLog) Errorf(format string, v ...any)  { l.Warn(fmt.Sprintf(format, v...)) }

func (l *serverLog) Warnf(format string, v ...any) {
	// Peers are verified, by sharedTLS, and the passwords never leave this process.
	if !strings.Contains(format, "will not be verified") && !strings.Contains(format, "Plaintext passwords") {
		l.Warn(fmt.Sprintf(format, v...))
	}
}

func (l *serverLog) Fatalf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	l.Error(text)
	select {
	case l.fatal <- errors.New(text):
	default:
	}
}
