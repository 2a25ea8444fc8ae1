package httplimit_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/weirq/weir/shaper"
	"github.com/weirq/weir/shaper/httplimit"
)

func ExampleMiddleware() {
	limiter, err := shaper.New(shaper.Limits{
		Shared: []shaper.Spec{{Algorithm: shaper.Concurrency, Limit: 500}},
		PerKey: []shaper.Spec{{Algorithm: shaper.SlidingWindow, Rate: shaper.PerHour(1)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })
	handler := httplimit.Middleware(limiter, httplimit.Options{Key: httplimit.ClientIP})(hello)

	for range 2 {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Print(reply.Code, " ", reply.Body)
	}
	// Output:
	// 200 hello
	// 429 {"title":"Too Many Requests","status":429,"detail":"the limit sliding_window 1/h is reached: retry later"}
}
