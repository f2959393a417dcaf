package tunnel

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/home"
	"github.com/simlock/simlock/internal/proc"
)

// opened is the record by which other commands find the ports that a process keeps for a far device.
type opened struct {
	By      proc.Ref
	Granted api.Granted
}

// openedFiles are where the record of a lease goes: one for each URL of its daemon, so that a fleet can gain a gateway.
// The daemon chooses the id, which may be the same as another's, and so the URL is part of the name.
func openedFiles(dir, urls, leaseID string) (files []string) {
	for url := range strings.SplitSeq(urls, ",") {
		key := strings.TrimRight(strings.TrimSpace(url), "/") + "," + leaseID
		files = append(files, filepath.Join(dir, fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(key)))))
	}
	return files
}

func openedDir() (string, error) {
	h, err := home.Find("")
	return h.File("tunnels"), err
}

// Record lets AsOpened find the ports of a grant for as long as this process runs. urls are those of the remote
// that made it, with commas between, or "" for a gateway on this machine.
func Record(urls string, grant api.Grant) error {
	self, err := proc.Find(os.Getpid())
	if err != nil {
		return err
	}
	dir, err := openedDir()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return err
	}
	sweep(dir)
	for _, g := range grant.All() {
		text, _ := json.Marshal(opened{self, g}) // It came as JSON.
		for _, file := range openedFiles(dir, urls, g.Lease.ID) {
			if readOpened(file) != nil { // Whoever first took the lease outlasts us.
				continue
			}
			if err := renameio.WriteFile(file, text, 0o600, renameio.WithTempDir(dir)); err != nil {
				return err
			}
		}
	}
	return nil
}

// sweep removes the records of processes that have ended, however they did.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); filepath.Ext(path) == ".json" && readOpened(path) == nil {
			_ = os.Remove(path)
		}
	}
}

// readOpened is nil unless the process that wrote the record still runs.
func readOpened(file string) *opened {
	var record opened
	if text, _ := os.ReadFile(file); json.Unmarshal(text, &record) != nil {
		return nil
	}
	if alive, _ := record.By.Alive(); !alive {
		return nil
	}
	return &record
}

// AsOpened gives a far grant the ports that some process of this machine keeps for it,
// and returns the devices that have none, and so no address.
func AsOpened(urls string, grant api.Grant) (_ api.Grant, unreached []api.Granted) {
	dir, _ := openedDir()
	all := grant.All()
	for i, g := range all {
		var record *opened
		for _, file := range openedFiles(dir, urls, g.Lease.ID) {
			record = cmp.Or(record, readOpened(file))
		}
		if record != nil {
			all[i] = record.Granted
		} else {
			all[i] = Unreached(g)
			unreached = append(unreached, all[i])
		}
	}
	grant.Granted, grant.More = all[0], all[1:]
	return grant, unreached
}
