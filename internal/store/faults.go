package store

import (
	"errors"
	"slices"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/simlock/simlock/api"
)

// A -wal file that stayed would be played into the backup, and damage that too.
const mendDamage = "move it and its -wal file away, then restore it from a backup or start empty, and run `simlock doctor --purge-orphans`"

// Failed is what a caller is told when its write failed.
func Failed(cause error) *api.Error {
	remedy := "make room on the volume of Simlock's home and try again"
	if hasCode(cause, codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB) {
		remedy = "it is damaged, so stop the daemon and " + mendDamage
	} else if hasCode(cause, codes.SQLITE_BUSY) {
		remedy = "close the other program that is writing to it and try again"
	}
	return api.Errorf(api.StorageFailed, "the daemon cannot write its database (%v), so this changed nothing; %s", cause, remedy)
}

// diskFull also knows a quota that has run out, and a full disk under the log's index, which are reported as I/O errors.
func diskFull(err error) bool {
	return hasCode(err, codes.SQLITE_FULL, codes.SQLITE_IOERR_WRITE, codes.SQLITE_IOERR_SHMSIZE)
}

// unreachable reports whether a failure says nothing of what is in the database.
func unreachable(err error) bool {
	return hasCode(err, codes.SQLITE_CANTOPEN, codes.SQLITE_PERM, codes.SQLITE_READONLY, codes.SQLITE_BUSY, codes.SQLITE_IOERR, codes.SQLITE_NOMEM)
}

// hasCode takes extended codes, and primary ones, which stand for all their extensions.
func hasCode(err error, wanted ...int) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && (slices.Contains(wanted, failure.Code()) || slices.Contains(wanted, failure.Code()&0xff))
}
