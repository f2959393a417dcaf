package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/simlock/simlock/internal/await"
)

const (
	callTimeout = 2 * time.Second
	// RetryPause is the wait before trying again while JetStream has no leader.
	RetryPause = 50 * time.Millisecond
	epochKey   = "epoch"
)

// ErrConflict says that a Put's condition did not hold.
var ErrConflict = errors.New("another gateway wrote first")

// Message is an entry of a stream.
type Message struct {
	Subject string
	Seq     uint64
	Data    []byte
	header  nats.Header
}

// Stream is a replicated list of messages whose subjects start with its name.
type Stream struct {
	node     *Node
	settings jetstream.StreamConfig
	first    []string
	ready    chan struct{}
	behind   chan chan error

	mu       sync.Mutex
	applied  uint64
	advanced await.Signal
}

// Stream declares a stream with the given name and limits. Follow creates it.
// When a lone gateway joins a cluster, the messages that fit the filters in first move ahead of the rest.
func (n *Node) Stream(settings jetstream.StreamConfig, first ...string) *Stream {
	all := settings.Name + ".>"
	settings.Subjects, settings.AllowDirect = []string{all}, true
	settings.RePublish = &jetstream.RePublish{Source: all, Destination: storedPrefix + all}
	if settings.Replicas = 1; n.clustered {
		settings.Replicas = 3
	}
	s := &Stream{node: n, settings: settings, first: first, ready: make(chan struct{}), behind: make(chan chan error)}
	n.streams = append(n.streams, s)
	return s
}

// create returns the stream's epoch, which is random and made with it.
func (s *Stream) create(ctx context.Context) (epoch string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	settings := s.settings
	found, err := s.node.js.Stream(ctx, settings.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		settings.Metadata = map[string]string{epochKey: rand.Text()}
		found, err = s.node.js.CreateStream(ctx, settings)
	}
	if err != nil {
		return "", err
	}
	has := found.CachedInfo().Config
	if settings.Metadata = has.Metadata; settings.MaxAge != has.MaxAge || settings.MaxBytes > 0 && settings.MaxBytes != has.MaxBytes {
		if _, err := s.node.js.UpdateStream(ctx, settings); err != nil {
			s.node.Log.Warn("Cannot change the limits of the fleet's log", "error", err.Error())
		}
	}
	return has.Metadata[epochKey], nil
}

// Leads reports whether JetStream has made this node the stream's leader. Two may think so for a while.
func (s *Stream) Leads() bool {
	return !s.node.clustered || s.node.server.JetStreamIsStreamLeader(fleetAccount, s.settings.Name)
}

// Put returns once a majority has synced the value, as JSON. Any error but ErrConflict leaves that unknown.
func (s *Stream) Put(ctx context.Context, subject string, value any, options ...jetstream.PublishOpt) (seq uint64, err error) {
	data, err := json.Marshal(value)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ack, err := s.node.js.PublishMsg(ctx, &nats.Msg{Subject: subject, Data: data}, append(options, jetstream.WithRetryAttempts(0))...)
	if conflict(err) {
		return 0, ErrConflict
	} else if err != nil {
		await.Offer(s.node.putFailed, s) // With no room, the caller's next try tells of it.
		return 0, err
	}
	return ack.Sequence, nil
}

func conflict(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == writeInFlight)
}

// writeInFlight is how a cluster refuses a condition on a subject that is being written.
const writeInFlight = 10164

// Last reads the newest message whose subject fits a filter, from any replica. Its Seq is 0 if there is none.
func (s *Stream) Last(ctx context.Context, filter string) (Message, error) {
	return s.one(ctx, "last_by_subj", filter)
}

// First reads the oldest message, as Last does the newest.
func (s *Stream) First(ctx context.Context) (Message, error) {
	return s.one(ctx, "next_by_subj", s.settings.Subjects[0])
}

func (s *Stream) one(ctx context.Context, by, filter string) (Message, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	query, _ := json.Marshal(map[string]string{by: filter}) // Strings always encode.
	answer, err := s.node.fleet.RequestWithContext(ctx, "$JS.API.DIRECT.GET."+s.settings.Name, query)
	if err != nil {
		return Message{}, err
	}
	if status := answer.Header.Get("Status"); status != "" && status != "404" {
		return Message{}, errors.New(answer.Header.Get("Description"))
	}
	return messageOf(answer), nil
}

// read returns some of the messages after a number, from any replica, or none at the end.
func (s *Stream) read(ctx context.Context, filter string, after uint64) (messages []Message, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	batch, err := jetstreamext.GetBatch(ctx, s.node.js, s.settings.Name, batchSize, jetstreamext.GetBatchSeq(after+1), jetstreamext.GetBatchSubject(filter))
	if err != nil {
		return nil, err
	}
	for stored, err := range batch {
		if errors.Is(err, jetstreamext.ErrNoMessages) {
			break
		} else if err != nil {
			return nil, err
		}
		messages = append(messages, Message{Subject: stored.Subject, Seq: stored.Sequence, Data: stored.Data, header: stored.Header})
	}
	return messages, ctx.Err()
}
