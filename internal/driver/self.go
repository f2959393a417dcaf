package driver

import (
	"fmt"
	"os"
	"os/exec"
)

// OwnProgram is the daemon's, for the relays beside devices, or what is left of it after an upgrade that removed its folder.
func OwnProgram() (string, error) {
	self, _ := os.Executable()
	for _, program := range []string{self, fmt.Sprintf("/proc/%d/exe", os.Getpid()), "simlock"} {
		if path, err := exec.LookPath(program); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("the daemon's own program, %s, has gone; put simlock back, or run `simlock daemon stop` with another", self)
}
