// Breaks shows that the tests notice when a rule of leases is broken. It puts one fault at a time
// into an overlay, which leaves the working tree alone, and wants that fault's test to fail.
//
// Run it from the module's root. An argument is a regular expression that picks faults by name.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// fault replaces the one occurrence of text in a file, and names the test that must then fail.
type fault struct {
	name                    string
	file, text, replacement string
	pkg, test               string
}

var verbose = flag.Bool("v", false, "print what each test said of its fault")

func main() {
	log.SetFlags(0)
	flag.Parse()
	pattern, err := regexp.Compile("(?i)" + strings.Join(flag.Args(), " "))
	if err != nil {
		log.Fatal(err)
	}
	picked := slices.DeleteFunc(slices.Concat(daemonFaults, holderFaults), func(f fault) bool { return !pattern.MatchString(f.name) })
	if len(picked) == 0 {
		log.Fatalf("no fault's name matches %q; the names are in internal/breaks", flag.Args())
	}
	start, caught := time.Now(), 0
	for _, f := range picked {
		began := time.Now()
		if said, err := f.try(); err != nil {
			fmt.Printf("FAIL  %s: %v\n%s", f.name, err, said)
		} else {
			caught++
			if fmt.Printf("ok    %s (%v)\n", f.name, time.Since(began).Round(time.Second)); *verbose {
				fmt.Print(said)
			}
		}
	}
	fmt.Printf("%d of %d faults were caught, in %v\n", caught, len(picked), time.Since(start).Round(time.Second))
	if caught < len(picked) {
		os.Exit(1)
	}
}

// passesUnbroken has the tests that were seen to, so that each is run only once for that.
var passesUnbroken = map[[2]string]bool{}

// try fails unless the fault is what makes its test fail. It returns what go test last said.
func (f fault) try() (said string, _ error) {
	source, err := os.ReadFile(f.file)
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), f.text); n != 1 {
		return "", fmt.Errorf("%q occurs %d times in %s, and must occur exactly once; bring the row up to date", f.text, n, f.file)
	}
	if key := [2]string{f.pkg, f.test}; !passesUnbroken[key] {
		if said, err = f.runTest(os.Environ()); err != nil || !f.ended(said, "PASS") {
			return said, errors.Join(fmt.Errorf("%s is missing from %s, or does not pass without the fault", f.test, f.pkg), err)
		}
		passesUnbroken[key] = true
	}

	dir, err := os.MkdirTemp("", "simlock-breaks")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	flags, err := f.overlay(dir, strings.Replace(string(source), f.text, f.replacement, 1))
	if err != nil {
		return "", err
	}
	switch said, err = f.runTest(append(os.Environ(), "GOFLAGS="+flags)); {
	case err == nil:
		return said, fmt.Errorf("%s still passes; sharpen it", f.test)
	case !f.ended(said, "FAIL"):
		return said, fmt.Errorf("%s gave no verdict: the broken code does not compile, or it crashed or hung", f.test)
	}
	return said, nil
}

// overlay returns GOFLAGS under which the file reads as broken. Unlike a flag, they also reach the binary that e2e builds.
func (f fault) overlay(dir, broken string) (string, error) {
	file, index := filepath.Join(dir, "broken.go"), filepath.Join(dir, "overlay.json")
	original, pathErr := filepath.Abs(f.file)
	replace, _ := json.Marshal(map[string]any{"Replace": map[string]string{original: file}}) // Strings cannot fail.
	usual, envErr := exec.Command("go", "env", "GOFLAGS").Output()
	return fmt.Sprintf("%s '-overlay=%s'", strings.TrimSpace(string(usual)), index),
		errors.Join(pathErr, envErr, os.WriteFile(file, []byte(broken), 0o600), os.WriteFile(index, replace, 0o600))
}

func (f fault) runTest(env []string) (said string, _ error) {
	cmd := exec.Command("go", "test", "-v", "-count=1", "-vet=off", "-timeout=4m", "-run=^"+f.test+"$", "./"+f.pkg)
	cmd.Env = env
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (f fault) ended(said, verdict string) bool {
	return strings.Contains(said, "--- "+verdict+": "+f.test+" (")
}
