package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/usage"
)

// Reading a long log's JSON would take seconds, so each run of this many events is also kept as a digest.
const eventsPerDigest = 512

// undigested is the end of the log. Its entries are only ever appended to, so a copy of it is a snapshot.
type undigested struct {
	afterSeq int64
	entries  []usage.Entry
}

func (s *Store) loadUndigested() error {
	tail := &s.log.tail
	if err := s.writer.QueryRow("SELECT coalesce(max(last_seq), 0) FROM digests").Scan(&tail.afterSeq); err != nil {
		return err
	}
	events, err := s.Events(tail.afterSeq, -1, eventsPerDigest)
	for _, event := range events {
		tail.entries = append(tail.entries, usage.Of(event))
	}
	s.tail.Store(new(*tail))
	return err
}

// digest takes note of the event that is being appended as tx.log.seq.
func (tx *transaction) digest(event api.Event) error {
	event.Seq = tx.log.seq
	entries := append(tx.log.tail.entries, usage.Of(event))
	if tx.log.tail.entries = entries; len(entries) < eventsPerDigest {
		return nil
	}
	newest := slices.MaxFunc(entries, func(a, b usage.Entry) int { return cmp.Compare(a.At, b.At) }).At
	figures, search := usage.Pack(usage.ForFigures(entries)), usage.Pack(usage.ForSearch(entries))
	tx.log.tail = undigested{afterSeq: event.Seq}
	tx.log.bytes += int64(len(figures) + len(search))
	if _, err := tx.exec("INSERT INTO digests VALUES (?, ?, ?, ?, ?)", event.Seq, entries[0].Seq, newest, figures, search); err != nil {
		return err
	}
	_, err := tx.exec("DELETE FROM digests WHERE last_seq < (SELECT min(seq) FROM events)")
	return err
}

// LogStart is the number and time of the oldest event that is kept, or zeros.
func (s *Store) LogStart() (seq int64, at api.Millis, err error) {
	err = s.reader.QueryRow("SELECT seq, timestamp FROM events ORDER BY seq LIMIT 1").Scan(&seq, &at)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return seq, at, err
}

// EachFigures visits the entries of usage.ForFigures after one number and up to another, in the log's order.
// It may leave out those from before a time.
func (s *Store) EachFigures(ctx context.Context, afterSeq, lastSeq int64, from api.Millis, visit func(*usage.Digest)) error {
	each := func(d *usage.Digest) bool {
		d.Narrow(afterSeq, lastSeq)
		visit(d)
		return true
	}
	tail := s.tail.Load()
	err := s.eachDigest(ctx, "SELECT CAST(figures AS TEXT) FROM digests WHERE last_seq > ? AND last_seq <= ? AND newest >= ? ORDER BY last_seq",
		[]any{afterSeq, tail.afterSeq, int64(from)}, each)
	if err == nil {
		each(usage.DigestOf(usage.ForFigures(tail.entries)))
	}
	return err
}

// Search returns up to limit events that fit a filter, newest first.
func (s *Store) Search(ctx context.Context, wanted api.EventFilter, limit int) ([]api.Event, error) {
	filter, lastSeq := usage.NewFilter(wanted), cmp.Or(wanted.BeforeSeq, math.MaxInt64)-1
	found := []int64{}
	each := func(d *usage.Digest) bool {
		d.Narrow(wanted.AfterSeq, lastSeq)
		found = filter.Find(found, d)
		return len(found) < limit
	}
	if tail := s.tail.Load(); each(usage.DigestOf(usage.ForSearch(tail.entries))) {
		if err := s.eachDigest(ctx, "SELECT CAST(search AS TEXT) FROM digests WHERE last_seq > ? AND last_seq <= ? AND first_seq <= ? ORDER BY last_seq DESC",
			[]any{wanted.AfterSeq, tail.afterSeq, lastSeq}, each); err != nil {
			return nil, err
		}
	}
	numbers, _ := json.Marshal(found[:min(len(found), limit)]) // Integers always encode.
	events, err := withoutOwners(s.eventsWhere("seq IN (SELECT value FROM json_each(?))", string(numbers), limit))
	slices.Reverse(events)
	return events, err
}

// eachDigest unpacks those that a query selects, until visit says to stop.
// They are selected as text, since a string can be kept without another copy.
func (s *Store) eachDigest(ctx context.Context, query string, args []any, visit func(*usage.Digest) bool) error {
	enough := errors.New("enough")
	err := eachRow(s.reader, query, args, func(rows *sql.Rows) error {
		var packed string
		if err := cmp.Or(context.Cause(ctx), rows.Scan(&packed)); err != nil {
			return err
		}
		digest, err := usage.Unpack(packed)
		if err == nil && !visit(digest) {
			return enough
		}
		return err
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}
