package store

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/simlock/simlock/internal/must"
)

func TestAFirstStartThatWasKilledInItsRollbackJournalIsTakenUp(t *testing.T) {
	// The files are copied in the middle of a write that has spilled into the database, as a kill would leave them.
	writing, path := oddPath(t), oddPath(t)
	db := connect(writing, "_pragma=cache_size(1)")
	db.SetMaxOpenConns(1)
	_, err := db.Exec("BEGIN; CREATE TABLE half (x); INSERT INTO half VALUES (zeroblob(200000))")
	must.Succeed(t, err)
	for _, suffix := range []string{"", "-journal"} {
		data, err := os.ReadFile(writing + suffix)
		must.Succeed(t, errors.Join(err, os.WriteFile(path+suffix, data, 0o600)))
	}
	must.Succeed(t, db.Close())
	must.Succeed(t, open(t, path).Commit(nil, events(1, 1), unbounded))
}

// Without the lock, an older sqlite3 that looks at the database would delete its write-ahead log on leaving.
func TestTheDatabaseStaysLockedAfterAFirstStartThatFailed(t *testing.T) {
	if path := os.Getenv("LOCKED_DATABASE"); path != "" { // Only another process can see the lock.
		file, err := os.Open(path)
		must.Succeed(t, err)
		lock := syscall.Flock_t{Type: syscall.F_WRLCK}
		if must.Succeed(t, syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock)); lock.Type == syscall.F_UNLCK {
			t.Error("the database is not locked")
		}
		return
	}
	path := oddPath(t)
	tableless := connect(path, "_pragma=journal_mode(WAL)")
	must.Succeed(t, errors.Join(tableless.Ping(), tableless.Close()))
	open(t, path)
	other := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	other.Env = append(os.Environ(), "LOCKED_DATABASE="+path)
	if output, err := other.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestEveryFileIsPrivate(t *testing.T) {
	path := oddPath(t)
	must.Succeed(t, open(t, path).Room())
	for _, suffix := range []string{"", "-wal", "-shm", "-reserve"} {
		info, err := os.Stat(path + suffix)
		if must.Succeed(t, err); info.Mode() != 0o600 {
			t.Errorf("%s has mode %v", info.Name(), info.Mode())
		}
	}
}

func TestADatabaseThatCannotBeOpenedIsNotCalledDamaged(t *testing.T) {
	path := oddPath(t)
	must.Succeed(t, open(t, path).Close())
	must.Succeed(t, os.Mkdir(path+"-wal", 0o700)) // Unlike a mode, this stops root too.
	if _, err := Open(path, empty); err == nil || !strings.Contains(err.Error(), "cannot open") || strings.Contains(err.Error(), "damaged") {
		t.Errorf("Open = %v", err)
	}
}

func TestAWriteThatMeetsDamageDoesNotBlameAFullDisk(t *testing.T) {
	s := open(t, oddPath(t))
	_, err := s.writer.Exec(`PRAGMA writable_schema = ON; UPDATE sqlite_schema SET rootpage = 9999 WHERE name = 'events'; PRAGMA writable_schema = RESET`)
	must.Succeed(t, err)
	if told := Failed(s.Commit(nil, events(1, 1), unbounded)).Error(); !strings.Contains(told, "restore it from a backup") {
		t.Errorf("the caller is told %q", told)
	}
}

// SQLite may end the transaction at an error, and then commits each later statement by itself.
func TestAFailedStartOverKeepsTheDigests(t *testing.T) {
	s := open(t, oddPath(t))
	must.Succeed(t, s.Mirror(events(1, eventsPerDigest), unbounded))
	_, err := s.writer.Exec("CREATE TRIGGER fault BEFORE UPDATE ON meta BEGIN SELECT RAISE(ROLLBACK, 'as on a full disk'); END")
	must.Succeed(t, err)
	must.Equal(t, "failed", s.StartOver("another") != nil, true)
	var digests int
	must.Succeed(t, s.reader.QueryRow("SELECT count(*) FROM digests").Scan(&digests))
	must.Equal(t, "digests", digests, 1)
}
