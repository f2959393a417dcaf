package store

import "github.com/simlock/simlock/internal/pool"

// Mirror appends events that were numbered elsewhere, as a gateway does with its fleet's log.
func (s *Store) Mirror(events []pool.Event, bounds LogBounds) error {
	return s.write(func(tx *transaction) error { return tx.appendEvents(events, bounds) })
}

// StartOver empties the log, to mirror another.
func (s *Store) StartOver(epoch string) error {
	err := s.write(func(tx *transaction) error {
		tx.log = logState{}
		_, err := tx.Exec("DELETE FROM events; DELETE FROM digests; UPDATE meta SET value = ? WHERE key = 'epoch'", epoch)
		return err
	})
	if err == nil {
		s.epoch.Store(epoch)
	}
	return err
}
