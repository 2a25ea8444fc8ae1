package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/time/rate"

	"github.com/weirq/weir/internal/cli/screen"
	"github.com/weirq/weir/internal/cli/upload"
)

// logEvery spaces the progress lines that go to a log rather than a terminal.
const logEvery = 10 * time.Second

// tally counts and reports the results of an upload.
type tally struct {
	std  *IO
	json bool

	// mu guards standard error, which the reader of the file also writes to.
	mu sync.Mutex
	// bar is nil unless standard error is a terminal.
	bar            *progressbar.ProgressBar
	logs, warnings rate.Sometimes

	accepted, repeated, refused int64
	lastLine                    int
	exitCode                    int
}

func newTally(std *IO, json bool) *tally {
	t := &tally{std: std, json: json, logs: rate.Sometimes{Interval: logEvery}, warnings: rate.Sometimes{Interval: time.Minute}}
	t.logs.Do(func() {}) // a short run logs nothing but its summary
	return t
}

// watch returns in, and on a terminal draws how much of it has been read.
func (t *tally) watch(in io.Reader) io.Reader {
	if !screen.IsTerminal(t.std.Err) || t.json && screen.IsTerminal(t.std.Out) {
		return in
	}
	size := int64(-1)
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			// One more than there is, so that the bar stays until the last job is stored.
			size = info.Size() + 1
		}
	}
	t.bar = progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(t.std.Err), progressbar.OptionSetWidth(20), progressbar.OptionSetPredictTime(false),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionSetDescription(t.summary()))
	return io.TeeReader(in, t.bar)
}

func (t *tally) note(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bar != nil {
		_ = t.bar.Clear() // there is nowhere to report a failure of standard error
	}
	_ = screen.Line(t.std.Err, format, args...)
}

func (t *tally) titled(headerLine int) {
	t.note("Taking line %d as the header, and the text above it as a title.", headerLine)
}

func (t *tally) delayed(cause error) {
	t.warnings.Do(func() { t.note("Waiting: %v", cause) })
}

// lineResult is one line of --json output.
type lineResult struct {
	upload.Result
	Error string `json:"error,omitempty"`
}

func (t *tally) add(results []upload.Result) error {
	out := bufio.NewWriter(t.std.Out)
	for _, r := range results {
		t.lastLine = r.Line
		line := lineResult{Result: r}
		switch {
		case r.Err != nil:
			t.refused++
			// Bad data outranks a full queue, since waiting does not cure it.
			t.exitCode = min(cmp.Or(t.exitCode, exitFull), ExitCode(r.Err))
			line.Error = r.Err.Error()
			t.note("line %d: %v", r.Line, r.Err)
		case r.Repeated:
			t.repeated++
		default:
			t.accepted++
		}
		if t.json {
			_ = screen.JSON(out, line) // Flush returns any error
		}
	}
	if t.bar != nil {
		t.bar.Describe(t.summary())
	} else {
		t.logs.Do(func() { t.note("So far: %s", t.summary()) })
	}
	return out.Flush()
}

func (t *tally) summary() string {
	parts := []string{humanize.Comma(t.accepted) + " accepted"}
	if t.repeated > 0 {
		parts = append(parts, humanize.Comma(t.repeated)+" already submitted")
	}
	if t.refused > 0 {
		parts = append(parts, humanize.Comma(t.refused)+" refused")
	}
	return strings.Join(parts, ", ")
}

// finish prints the totals, and returns the command's error.
func (t *tally) finish(stopped error, rerunAdvice string) error {
	if t.bar != nil {
		_, _ = t.bar.Clear(), t.bar.Exit()
	}
	if stopped != nil && t.lastLine == 0 {
		return stopped
	}
	out := t.std.Out
	if t.json {
		out = t.std.Err
	}
	if err := screen.Line(out, "%s", t.summary()); err != nil {
		return err
	}
	switch {
	case stopped != nil:
		return fmt.Errorf("%w\nno result is known after line %d; %s", stopped, t.lastLine, rerunAdvice)
	case t.refused > 0:
		return exitWith(t.exitCode, fmt.Errorf("%s refused, as listed above", count(t.refused, "line")))
	}
	return nil
}
