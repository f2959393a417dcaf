package httpapi

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/agnivade/levenshtein"
)

// elsewhere has what the socket or the command line calls a key, and what HTTP does.
var elsewhere = map[string]string{"model": "device", "osversion": "os", "devicemode": "mode", "ttl": "ttlMs", "timeout": "timeoutMs"}

// checkKeys makes an exception to protocol 4, which ignores unknown keys. With one ignored that stands
// in place of a key of body's, the caller would get another device or deadline than it thinks.
func checkKeys(given map[string]any, body reflect.Type) error {
	present := map[string]bool{}
	for key := range given {
		present[strings.ToLower(key)] = true // As JSON is decoded.
	}
	var absent []string
	for _, field := range reflect.VisibleFields(body) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if present[strings.ToLower(name)] {
			delete(present, strings.ToLower(name))
		} else if name != "" {
			absent = append(absent, name)
		}
	}
	for unknown := range present {
		for _, right := range absent {
			if standsFor(unknown, right) {
				return fmt.Errorf("there is no key %.64q; write %s", unknown, right)
			}
		}
	}
	others, _ := given["also"].([]any)
	for _, other := range others {
		fields, _ := other.(map[string]any)
		delete(fields, "also")
		if err := checkKeys(fields, reflect.TypeFor[Wanted]()); err != nil {
			return fmt.Errorf("also: %w", err)
		}
	}
	return nil
}

var withoutJoins = strings.NewReplacer("_", "", "-", "")

// standsFor allows a slip only in a long key, since a short one is a letter away from other words.
func standsFor(unknown, right string) bool {
	unknown = withoutJoins.Replace(unknown)
	if meant, ok := elsewhere[unknown]; ok {
		return meant == right
	}
	slips := (len(right) - 2) / 3
	return len(unknown) <= len(right)+slips && levenshtein.ComputeDistance(unknown, strings.ToLower(right)) <= min(slips, 2)
}
