package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xtaci/smux"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/await"
)

const (
	// window keeps 160 Mbit/s flowing over a round trip of 100 ms, since half of it is always open.
	window = 4 << 20
	// maxBuffered bounds what one end holds for all the readers that have fallen behind.
	maxBuffered = 16 * window
	maxStreams  = 1024
	// pieceBytes and smux's own header fill 64 KiB.
	pieceBytes = 64<<10 - 8

	pingEvery = 5 * time.Second
	// A link that is silent for this long is given up, within as long again.
	silenceLimit  = 15 * time.Second
	headerTimeout = 30 * time.Second
)

// session is one end of a channel.
type session struct {
	mux *smux.Session
	// ctx ends with the session.
	ctx context.Context
	end context.CancelFunc

	mu      sync.Mutex
	streams map[uint32]*stream
}

func newSession(ctx context.Context, conn net.Conn, start func(io.ReadWriteCloser, *smux.Config) (*smux.Session, error)) *session {
	s := &session{streams: map[uint32]*stream{}}
	s.mux, _ = start(noEOF{conn}, &smux.Config{ // Only a bad config fails.
		Version: 2, KeepAliveInterval: pingEvery, KeepAliveTimeout: silenceLimit,
		MaxFrameSize: pieceBytes, MaxStreamBuffer: window, MaxReceiveBuffer: maxBuffered,
	})
	s.ctx, s.end = context.WithCancel(ctx)
	context.AfterFunc(s.ctx, func() { _ = s.mux.Close() })
	return s
}

// noEOF keeps the loss of the link from reading as the orderly end of every stream.
type noEOF struct{ net.Conn }

func (c noEOF) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// serve handles the streams that the other end opens, and returns when the session and they have ended.
func (s *session) serve(handle func(*stream, header)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	defer func() { s.end(); _ = s.mux.Close() }()
	for {
		accepted, err := s.mux.AcceptStream()
		if err != nil || s.mux.NumStreams() > 4*maxStreams { // Only a peer that ignores refusals gets there.
			return
		}
		st := s.track(accepted)
		handlers.Go(func() {
			defer func() { _ = st.Close() }()
			var h header
			_ = st.SetReadDeadline(time.Now().Add(headerTimeout))
			err := readJSON(st, &h)
			_ = st.SetReadDeadline(time.Time{})
			switch {
			case err != nil:
				_ = st.answer(err)
			case h.Op == opStop || h.Op == opSignal:
				st.drained.Store(true) // Or each notice would be answered with another.
				s.hear(h)
			case s.mux.NumStreams() > maxStreams:
				_ = st.answer(Refusal("the device has reached the limit of %d connections; close some", maxStreams))
			default:
				handle(st, h)
			}
		})
	}
}

func (s *session) hear(notice header) {
	s.mu.Lock()
	st := s.streams[notice.Stream]
	s.mu.Unlock()
	if st == nil {
		return
	}
	if notice.Op == opStop {
		st.stop()
		_ = st.CloseWrite() // It frees a writer that waits for room, and leaves what has arrived to be read.
		return
	}
	await.Offer(st.signals, notice.Signal)
}

func (s *session) notify(notice header) {
	if raw, err := s.mux.OpenStream(); err == nil {
		_ = writeJSON(raw, notice) // If the link is lost, so is the stream that this is about.
		_ = raw.Close()
	}
}

// open starts a stream, and waits for its verdict.
func (s *session) open(ctx context.Context, h header) (*stream, error) {
	raw, err := s.mux.OpenStream()
	if err != nil {
		s.end()
		return nil, lost(err)
	}
	st := s.track(raw)
	defer context.AfterFunc(ctx, func() { _ = st.Close() })()
	var v verdict
	if err = writeJSON(st, h); err == nil {
		err = readJSON(st, &v)
	}
	if err == nil && v.Error == nil {
		return st, nil
	}
	_ = st.Close()
	if v.Error != nil {
		return nil, v.Error
	}
	return nil, lost(err)
}

// lost puts the failure of a stream in words, unless it has some.
func lost(err error) error {
	if coded, ok := errors.AsType[*api.Error](err); ok {
		return coded
	}
	return api.Errorf(api.DaemonConnectionLost, "the channel to the device closed (%v); if `simlock status` still shows the lease, try again", err)
}

// stream is one connection inside a channel.
type stream struct {
	net.Conn
	raw     *smux.Stream
	session *session
	// ctx ends when nobody is left to read what we write.
	ctx     context.Context
	stop    context.CancelFunc
	signals chan string
	drained atomic.Bool
}

func (s *session) track(raw *smux.Stream) *stream {
	st := &stream{Conn: MuxStream{raw}, raw: raw, session: s, signals: make(chan string, 4)}
	st.ctx, st.stop = context.WithCancel(s.ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams[raw.ID()] = st
	return st
}

func (st *stream) answer(err error) error { return writeJSON(st, verdictOn(err)) }

// WriteTo hands over each piece as it came, without a copy.
func (st *stream) WriteTo(w io.Writer) (int64, error) {
	n, err := st.raw.WriteTo(w)
	st.drained.Store(err == nil)
	return n, err
}

func (st *stream) CloseWrite() error { return st.raw.CloseWrite() }

func (st *stream) Close() error {
	st.stop()
	_ = st.raw.Close()
	s := st.session
	s.mu.Lock()
	_, first := s.streams[st.raw.ID()]
	delete(s.streams, st.raw.ID())
	s.mu.Unlock()
	if first && !st.drained.Load() {
		s.notify(header{Op: opStop, Stream: st.raw.ID()})
	}
	return nil
}

// join carries bytes both ways until each has ended, and passes a half-close on. It closes both.
func (st *stream) join(conn net.Conn) {
	defer func() { _, _ = conn.Close(), st.Close() }()
	defer context.AfterFunc(st.session.ctx, func() { _ = conn.Close() })()
	context.AfterFunc(st.ctx, func() { _ = conn.SetReadDeadline(time.Now()) })
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		_ = withPiece(func(piece []byte) error {
			// The raw stream spares a copy. The wrapper hides a TCP connection's WriteTo, which would use a smaller buffer.
			_, err := io.CopyBuffer(st.raw, struct{ io.Reader }{conn}, piece)
			return err
		})
		_ = st.CloseWrite()
	})
	if _, err := st.WriteTo(conn); err != nil {
		st.session.notify(header{Op: opStop, Stream: st.raw.ID()})
	} else if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}
