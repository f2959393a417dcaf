package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/simlock/simlock/api"
)

var mac = Machine{CPUs: 10, RAM: 32 * gib}

func parse(t *testing.T, text string) (*Config, string) {
	t.Helper()
	config, warnings, err := Parse([]byte(text), mac)
	if err != nil {
		t.Fatal(err)
	}
	return config, strings.Join(warnings, "\n")
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "config.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestABadValueNamesItsKey(t *testing.T) {
	for text, says := range map[string]string{
		`{"lease": {"defaultTtlMs": 0}}`:                         `"lease.defaultTtlMs": expected number > 0`,
		`{"lease": {"maxTtlMs": -1}}`:                            `"lease.maxTtlMs": expected number > 0`,
		`{"lease": {"maxTtlMs": "4h"}}`:                          `"lease.maxTtlMs": expected number, got "4h"`,
		`{"lease": {"maxTtlMs": null}}`:                          `"lease.maxTtlMs": expected number`,
		`{"lease": {"maxTtlMs": 60000}}`:                         `"lease.defaultTtlMs": expected at most lease.maxTtlMs`,
		`{"lease": {"defaultTtlMs": 14400001}}`:                  `"lease.defaultTtlMs": expected at most lease.maxTtlMs`,
		`{"lease": 5}`:                                           `"lease": expected object`,
		`{"capacity": {"strategy": "guess"}}`:                    `"capacity.strategy": expected value to be one of`,
		`{"limits": {"ios": {"maxRunning": 1.5}}}`:               `"capacity.config.limits.ios.maxRunning": expected integer`,
		`{"health": {"maxRecoveryAttempts": 1e30}}`:              `"health.maxRecoveryAttempts": expected`,
		`{"ios": {"slim": {"categories": [1]}}}`:                 `"ios.slim.categories": expected string`,
		"{\n\"log\": {\n\"level\": debug}}":                      "line 3",
		"{\n\"lease\": {},\n\"lease\": {\"maxTtlMs\": 3600000}}": "line 3",
		`[]`: "must be a JSON object",
	} {
		if _, err := Open(file(t, text), mac); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %s", text, err, says)
		}
	}
	parse(t, `{"lease": {"defaultTtlMs": 0.5, "maxTtlMs": 0.5}}`)
}

func TestRetiredKeysWarnAndCarryNothingOver(t *testing.T) {
	defaults, _ := parse(t, "{}")
	for _, key := range []string{"detachedTtlMs", "heldTtlBackstopMs", "heartbeatIntervalMs"} {
		config, warnings := parse(t, `{"lease": {"`+key+`": 1234}}`)
		if !strings.Contains(warnings, `Unknown config key: "lease.`+key+`"`) || !reflect.DeepEqual(config, defaults) {
			t.Errorf("%s: warnings %q, lease %+v", key, warnings, config.Lease)
		}
	}
}

func TestAKeyWithNoEffectSaysWhatWasMeant(t *testing.T) {
	for text, says := range map[string]string{
		`{"leese": {"maxTTLms": 1}}`:                        `nearest known key is "lease.maxTtlMs"`,
		`{"maxTtlMs": 1}`:                                   `nearest known key is "lease.maxTtlMs"`,
		`{"lease.maxTtlMs": 1}`:                             "nested objects",
		`{"capacity": {"config": {"maxRunning": 1}}}`:       `no effect while capacity.strategy is "resource"`,
		`{"capacity": {"strategy": "fixed"}, "limits": {}}`: `no effect while capacity.strategy is "fixed"`,
	} {
		if _, warnings := parse(t, text); !strings.Contains(warnings, says) {
			t.Errorf("%s: got %q, want %s", text, warnings, says)
		}
	}
}

func TestBothStrategiesComeToLimits(t *testing.T) {
	for text, want := range map[string][7]int{ // Global, then devices and running for each platform.
		`{}`: {12, 10, 5, 4, 2, 10, 5},
		`{"capacity": {"config": {"limits": {"browser": {"maxRunning": 20}}}}}`:                                          {27, 10, 5, 4, 2, 40, 20},
		`{"limits": {"maxRunning": 1, "ios": {"maxDevices": 9}}, "capacity": {"config": {"limits": {"maxRunning": 3}}}}`: {3, 9, 5, 4, 2, 10, 5},
		`{"capacity": {"strategy": "fixed"}}`:                                                                            {2, 4, 2, 4, 2, 4, 2},
		`{"capacity": {"strategy": "fixed", "config": {"maxRunning": 3, "android": {"maxRunning": 1}}}}`:                 {3, 6, 3, 2, 1, 6, 3},
	} {
		config, _ := parse(t, text)
		limits := config.Capacity.Limits(mac)
		got := [7]int{limits.MaxRunning}
		for i, platform := range api.Platforms() {
			got[1+2*i], got[2+2*i] = limits.Platforms[platform].MaxDevices, limits.Platforms[platform].MaxRunning
		}
		if got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}

	tiny := Machine{CPUs: 1, RAM: 2 * gib}
	config, _, _ := Parse([]byte("{}"), tiny)
	limits := config.Capacity.Limits(tiny)
	if browser := limits.Platforms[api.Browser]; browser.MaxRunning != 2 || 2*browser.RAM > limits.RAM {
		t.Errorf("a small machine has no room for two browsers: %+v", limits)
	}
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	const clean = "{\n\"lease\": {\"maxTtlMs\": 3600000}\n}"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16, clean + " // the end",
		"// ours\n{\"$schema\": \"x\", /* an hour */ \"lease\": {\"maxTtlMs\": 3.6e6,},}",
	} {
		live, err := Open(file(t, text), mac)
		if err != nil || live.Get().Lease.MaxTTLMs != 3_600_000 || len(live.Refresh()) > 0 {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestEditsKeepCommentsAndRefuseAnInvalidResult(t *testing.T) {
	path := file(t, "{\n// An hour is plenty.\n\"lease\": {\"maxTtlMs\": 3600000, \"detachedTtlMs\": 1},\n}\n")
	live, _ := Open(path, mac)
	for key, value := range map[string]string{"lease.defaultTtlMs": "7200000", "log.level": "loud", "lease.maxTtl": "1"} {
		before, _ := os.ReadFile(path)
		_, err := Set(path, mac, key, value)
		if after, _ := os.ReadFile(path); err == nil || string(before) != string(after) {
			t.Errorf("set %s %s: %v, leaving %s", key, value, err, after)
		}
	}
	for key, value := range map[string]string{"log.level": "debug", "android.defaultImageTag": "35", "drivers.android.adbServerPort": "6000"} {
		if _, err := Set(path, mac, key, value); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := Unset(path, mac, "lease.detachedTtlMs"); err != nil {
		t.Fatal(err)
	}
	warnings, now := live.Refresh(), live.Get()
	if text, _ := os.ReadFile(path); !strings.Contains(string(text), "// An hour is plenty.") {
		t.Errorf("the comment is gone: %s", text)
	}
	if now.Log.Level != "debug" || now.Android.DefaultImageTag != "35" || now.Drivers.Android.ADBServerPort != 5038 || len(warnings) != 1 || !strings.Contains(warnings[0], "restart") {
		t.Errorf("live: %+v, warnings %q", now, warnings)
	}

	_ = os.WriteFile(path, []byte(`{"log": {"level": 3}}`), 0o600)
	if warnings := live.Refresh(); live.Get() != now || !strings.Contains(warnings[0], "log.level") {
		t.Errorf("an invalid change: warnings %q", warnings)
	}
}
