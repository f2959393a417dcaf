// Chrome is a stand-in for a headless browser, for tests that need thousands of devices that are real processes.
// On the DevTools pipe, it answers only what the driver asks to boot, verify and probe one.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"slices"
)

func main() {
	if slices.Contains(os.Args, "--version") {
		fmt.Println("Stand-in Chrome 1.0.0.0")
		return
	}
	commands, answers := bufio.NewReader(os.NewFile(3, "commands")), os.NewFile(4, "answers")
	for {
		text, err := commands.ReadBytes(0)
		var command struct{ ID int }
		if err != nil || json.Unmarshal(text[:len(text)-1], &command) != nil {
			return
		}
		const result = `{"product": "Stand-in Chrome/1.0.0.0", "targetInfos": [{"targetId": "1", "type": "page", "url": "about:blank"}]}`
		_, _ = fmt.Fprintf(answers, "{\"id\": %d, \"result\": %s}\x00", command.ID, result)
	}
}
