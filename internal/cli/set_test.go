package cli

import (
	"encoding/json"
	"testing"
)

func FuzzSettings(f *testing.F) {
	f.Add("rate=5/s", "retry.attempts=")
	f.Add("quotas=[1/s, 2/m]", "per_key={overrides: {a: {rate: 1/s}}}")
	f.Add("retry=1", "retry.attempts=.nan")
	f.Add("a={1: 2}", "=")
	f.Fuzz(func(t *testing.T, first, second string) {
		patch, err := (&setCommand{Settings: []string{first, second}}).patch()
		var members map[string]json.RawMessage
		if err == nil && (json.Unmarshal(patch, &members) != nil || len(members) == 0) {
			t.Errorf("the patch %s changes nothing", patch)
		}
	})
}
