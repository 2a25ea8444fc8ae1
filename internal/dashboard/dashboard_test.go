package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weirq/weir/internal/auth"
	"github.com/weirq/weir/jobs"
)

func TestInChromium(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*visit){
		"first queue": firstQueue, "stuck queue": stuckQueue, "door limit": doorLimit, "chart": chart, "rate and pause": rateAndPause,
		"jobs": sendAndLookUp, "dead jobs": deadJobs, "keys": throttledKey, "users' text": usersText,
		"phone and dark": phoneAndDark, "ingress away": ingressAway,
	} {
		t.Run(name, func(t *testing.T) { test(newVisit(browser, t, nil)) })
	}
	t.Run("tokens", func(t *testing.T) {
		signIn(newVisit(browser, t, []auth.Token{
			{Name: "shop", Secret: "shop-secret", Scopes: []auth.Scope{auth.Submit}},
			{Name: "viewer", Secret: "viewer-secret", Scopes: []auth.Scope{auth.Read}, Queues: []string{"sms"}},
		}))
	})
}

func firstQueue(v *visit) {
	v.open("/")
	v.sees("#no-queues", "No queues yet")
	v.fill("#new-rate", "fast\r")
	v.sees("#no-queues .error", "100/s")
	v.fill("#new-rate", "7/s\r")
	v.sees("#queue", "sms", "Rate 7/s", "Empty", "No job has died")
}

func stuckQueue(v *visit) {
	v.declare("calm", `"rate": "5/s"`)
	v.declare("jammed", `"rate": "1/m", "capacity": 10`)
	v.offer("jammed", 10, jobs.Request{})
	v.open("/")
	v.sees("#summary", "2 queues: 1 stuck")
	v.sees("#queues li:first-child", "jammed", "No workers")
	v.sees("#diagnosis", "No worker takes", "10 jobs waiting", "429")
	v.sees(".tiles", "10 of 10 jobs", "No workers")
	v.do(chromedp.Click(chromedp.CSS(`a[href="#calm"]`)))
	v.sees("#name", "calm")
}

func doorLimit(v *visit) {
	v.declare("sms", `"rate": "5/s", "admit": [{"algorithm": "sample", "percent": 0}]`)
	v.open("/")
	v.sees("#headline", "Empty")
	ctx, stop := context.WithCancel(v.t.Context())
	var producer sync.WaitGroup
	defer producer.Wait()
	defer stop()
	producer.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			v.offer("sms", 1, jobs.Request{})
		}
	})
	v.sees("#headline", "Refusing")
	v.sees("#reasons", "Sample")
}

func chart(v *visit) {
	v.declare("sms", `"rate": "40/s", "capacity": 10`)
	v.offer("sms", 25, jobs.Request{})
	v.open("/")
	v.focus(`#span [value="60"]`)
	v.do(chromedp.KeyEvent(kb.ArrowRight))
	v.sees("#reasons", "Capacity: 15 refused in 5 min")
	v.sees("#rate", "40")
	for _, series := range []string{"accepted", "refused-0", "offered"} {
		v.holds(element("#chart-in ."+series) + ".getBBox().height > 20")
	}
	// Each press steps back a second, to the one that had the burst.
	v.focus("#chart-in")
	v.holds(`Array(300).keys().some(() => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowLeft"})) &&
		["offered", "accepted", "refused"].map((id) => document.getElementById(id).innerText).join() === "25,10,15")`)
}

func rateAndPause(v *visit) {
	v.declare("sms", `"rate": "5/s"`)
	v.open("/")
	v.press("#open-rate")
	v.fill("#rate-input", "9 a second\r")
	v.sees("#rate-form .error", "100/s")
	// Someone else's change, made while the dialog is open, must stay.
	_, err := v.client.Patch(v.t.Context(), "sms", []byte(`{"concurrency": 3}`))
	must(v.t, err)
	v.fill("#rate-input", "90/m\r")
	v.sees("#settings", "Rate 90/m", "concurrency 3")
	v.sees("#rate", "1.5")
	v.holds(`document.activeElement.id === "open-rate"`)

	v.do(chromedp.KeyEvent("\t\r"))
	v.sees("#headline", "Paused")
	v.press("#fix")
	v.sees("#headline", "Empty")
	if q := v.queue("sms"); q.Paused || q.Rate.String() != "90/m" {
		v.t.Errorf("the queue is %+v", q)
	}
}

func sendAndLookUp(v *visit) {
	v.declare("sms", `"rate": "unlimited"`)
	delayed := v.offer("sms", 1, jobs.Request{Delay: time.Hour})[0].ID
	v.open("/")
	v.press("#open-send")
	v.fill("#key-input", "café\r")
	v.sees("#job-facts", "Waiting", "café", "High")
	if job := v.work("sms", nil); string(job.Payload) != `{"test": true}` || job.Key != "café" || job.ContentType != "application/json" {
		v.t.Errorf("the test job is %+v", job)
	}
	v.sees("#job-facts", "Done")

	v.fill("#job-input", "nonsense\r")
	v.sees("#job-form .error", "job")
	v.fill("#job-input", delayed+"\r")
	v.sees("#job-facts", "Scheduled", "Due")
	v.press("#cancel-job")
	v.sees("#job-facts", "Cancelled")
	v.sees("#states", "0 scheduled")
}

func deadJobs(v *visit) {
	v.declare("sms", `"rate": "unlimited"`)
	for n := range 7 {
		v.offer("sms", 1, jobs.Request{Payload: fmt.Appendf(nil, "payload %d", n)})
		v.work("sms", &jobs.Error{Kind: jobs.ErrPermanent, Cause: fmt.Errorf("error %d", n)})
	}
	v.open("/")
	v.sees("#dead", "error 0", "error 4")
	v.press("#dead-next")
	v.sees("#dead tr", "error 5")
	v.press("#dead button")
	v.sees("#job-dialog", "Dead", "error 5", "payload 5")
	v.press("#replay-job")
	v.sees("#job-facts", "Waiting")
	v.do(chromedp.KeyEvent(kb.Escape))

	v.sees("#dead-count", "6")
	v.press("#replay-all")
	v.sees("#replay-text", "6 jobs")
	v.press("#replay-form .primary")
	v.sees("#no-dead")
	v.sees("#states", "7 waiting")
}

func throttledKey(v *visit) {
	v.declare("hooks", `"rate": "unlimited", "per_key": {"concurrency": 1}`)
	v.offer("hooks", 3, jobs.Request{Key: "acme"})
	v.work("hooks", &jobs.Error{Kind: jobs.ErrThrottled, RetryAfter: time.Hour, Cause: errors.New("slow down")})
	v.open("/")
	v.sees("#diagnosis", "throttles", "slow down")
	v.sees("#keys", "acme", "3", "Throttled")
	v.press("#keys button")
	v.sees("#keys button", "Pause")
	v.work("hooks", nil)
}

func usersText(v *visit) {
	const markup = `<b id="markup">bold</b>`
	v.declare("sms", `"rate": "unlimited"`)
	v.offer("sms", 2, jobs.Request{Key: markup, Payload: []byte(markup), ContentType: "text/html"})
	v.work("sms", &jobs.Error{Kind: jobs.ErrPermanent, Cause: errors.New(markup)})
	v.open("/")
	v.sees("#keys", markup)
	v.sees("#dead", markup)
	v.press("#dead button")
	v.sees("#job-payload", markup)
	v.holds(element("#markup") + " === null")
	// Should the page's own code slip, the policy still refuses.
	v.await(`(() => { try { document.body.innerHTML = "<b>" } catch (error) { return error } })()`, "TrustedHTML")
}

func phoneAndDark(v *visit) {
	name, word := strings.Repeat("W", 64), strings.Repeat("W", 250)
	v.declare("other", `"rate": "1/s"`)
	v.declare(name, `"rate": "unlimited"`)
	v.offer(name, 2, jobs.Request{Key: word})
	v.work(name, &jobs.Error{Kind: jobs.ErrPermanent, Cause: errors.New(word)})
	v.open("/#" + name)
	v.do(chromedp.EmulateViewport(320, 640))
	v.sees("#dead", word)
	v.holds("document.documentElement.scrollWidth <= 320")

	for scheme, background := range map[string]string{"light": "rgb(244, 246, 249)", "dark": "rgb(14, 19, 26)"} {
		_, err := chromedp.Call(v.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		must(v.t, err)
		v.await("getComputedStyle(document.body).backgroundColor", background)
	}
}

func ingressAway(v *visit) {
	v.declare("sms", `"rate": "5/s"`)
	v.open("/")
	v.sees("#name", "sms")
	v.down.Store(true)
	v.sees("#offline", "does not answer", "The figures are from")
	v.down.Store(false)
	v.holds(element("#offline") + ".hidden")
}

func signIn(v *visit) {
	v.declare("sms", `"rate": "5/s"`)
	v.declare("mail", `"rate": "5/s"`)
	v.open("/")
	v.fill("#secret", "mistyped\r")
	v.sees("#sign-in .error", "not known")
	v.fill("#secret", "shop-secret\r")
	v.sees("#sign-in .error", "read or admin")
	v.fill("#secret", "viewer-secret\r")
	v.sees(".top", "1 queue:", "viewer")
	v.holds(element("#toggle-pause") + ".disabled && !" + element("#open-job") + ".disabled")

	v.do(chromedp.Reload())
	v.sees("#name", "sms")
	v.press("#sign-out")
	v.sees("#sign-in")
	v.holds(element("#queues li") + " === null")
}
