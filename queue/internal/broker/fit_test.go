package broker

import "testing"

func TestOnlyARecentServerIsFit(t *testing.T) {
	for version, fit := range map[string]bool{
		"2.11.0": true, "2.15.4-RC.1": true, "3.0.0": true,
		"2.10.29": false, "2.9.25": false, "1.12.0": false, "": false,
	} {
		if err := checkVersion(version); (err == nil) != fit {
			t.Errorf("%q: %v", version, err)
		}
	}
}
