package proctest

import (
	"os"
	"os/exec"
	"testing"
)

// Need returns the path of a program from outside this module. If there is
// none on the PATH it skips the test, or fails it when WEIR_TEST_ALL=1.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err == nil {
		return path
	}
	if os.Getenv("WEIR_TEST_ALL") == "1" {
		t.Fatalf("WEIR_TEST_ALL=1, and %s is not on the PATH", program)
	}
	t.Skipf("%s is not on the PATH", program)
	return ""
}
