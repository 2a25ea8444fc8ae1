package dashboard_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/weirq/weir/internal/api"
	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/queue/queuetest"
	"github.com/weirq/weir/queue/spec"
)

const patience = time.Minute

// visit is a tab on an ingress and a broker of its own.
type visit struct {
	t      *testing.T
	tab    context.Context
	client *queue.Client
	url    string
	// down makes the ingress drop every connection.
	down atomic.Bool
}

// startBrowser returns the context from which tabs are opened.
func startBrowser(t *testing.T) context.Context {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(proctest.Need(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
	})
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, _ := chromedp.NewContext(allocator)
	must(t, chromedp.Do(browser))
	t.Cleanup(func() { _ = chromedp.Cancel(browser) })
	return browser
}

func newVisit(browser context.Context, t *testing.T, tokens []auth.Token) *visit {
	v := &visit{t: t, client: queuetest.New(t)}
	ingress := api.New(api.Options{Client: v.client, Tokens: tokens, Loopback: true, Logger: slog.New(slog.DiscardHandler)})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if v.down.Load() {
			panic(http.ErrAbortHandler)
		}
		ingress.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	v.url = server.URL

	tab, closeTab := chromedp.NewContext(browser)
	t.Cleanup(closeTab)
	v.tab = tab
	must(t, chromedp.Do(tab))
	must(t, chromedp.Listen(tab, func(event any) {
		if thrown, ok := event.(*runtime.EventExceptionThrown); ok {
			t.Errorf("the page threw %s", thrown.ExceptionDetails.Exception.Description)
		}
	}))
	return v
}

func (v *visit) do(steps ...chromedp.Action[chromedp.Void]) {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.tab, patience)
	defer cancel()
	must(v.t, chromedp.Do(ctx, steps...))
}

func (v *visit) open(path string) {
	v.t.Helper()
	v.do(chromedp.EmulateViewport(1280, 1100), chromedp.Navigate(v.url+path))
}

// await waits until a JavaScript expression, as text, holds every one of the words.
func (v *visit) await(expression string, words ...string) {
	v.t.Helper()
	for began := time.Now(); ; time.Sleep(25 * time.Millisecond) {
		// An error may only mean that the page is loading.
		got, err := chromedp.Run(v.tab, chromedp.Evaluate[string]("String("+expression+")"))
		if err == nil && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(got, word) }) {
			return
		}
		if time.Since(began) > patience {
			v.t.Fatalf("%s is %q (%v), want %q", expression, got, err, words)
		}
	}
}

func (v *visit) holds(condition string) {
	v.t.Helper()
	v.await("Boolean("+condition+")", "true")
}

func element(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

// sees waits until an element is visible, and shows the words.
func (v *visit) sees(selector string, words ...string) {
	v.t.Helper()
	v.await(fmt.Sprintf(`%[1]s.checkVisibility() && "visible: " + %[1]s.innerText`, element(selector)), append(words, "visible: ")...)
}

// press works a control from the keyboard, which a refresh that moves it cannot upset.
func (v *visit) press(selector string) {
	v.t.Helper()
	v.focus(selector)
	v.do(chromedp.KeyEvent("\r"))
}

func (v *visit) focus(selector string) {
	v.t.Helper()
	v.holds(fmt.Sprintf(`(%[1]s.focus(), document.activeElement === %[1]s) && !document.querySelector("[aria-busy]")`, element(selector)))
}

// fill replaces a field's text.
func (v *visit) fill(selector, text string) {
	v.t.Helper()
	v.focus(selector)
	v.do(chromedp.Evaluate[chromedp.Void](element(selector)+".select()"), chromedp.KeyEvent(text))
}

// declare makes a queue whose leases never lapse.
func (v *visit) declare(name, settings string) {
	v.t.Helper()
	parsed, err := spec.ParseSettings([]byte(`{"lease": "10m", "tolerance": "1s", ` + settings + `}`))
	must(v.t, err)
	must(v.t, v.client.Declare(v.t.Context(), name, parsed))
}

func (v *visit) queue(name string) spec.Queue {
	v.t.Helper()
	q, err := v.client.Queue(v.t.Context(), name)
	must(v.t, err)
	return q
}

// offer submits copies of a job, and leaves refusals to the page to show.
func (v *visit) offer(name string, count int, job jobs.Request) []queue.Result {
	return v.client.SubmitBatch(v.t.Context(), name, slices.Repeat([]jobs.Request{job}, count))
}

// work runs one job with the given outcome.
func (v *visit) work(name string, outcome error) jobs.Job {
	v.t.Helper()
	leased, err := v.client.Lease(v.t.Context(), name, 1, patience)
	if err != nil || len(leased) == 0 {
		v.t.Fatalf("no job came: %v", err)
	}
	must(v.t, v.client.Settle(v.t.Context(), name, leased[0].Lease, outcome))
	return leased[0].Job
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
