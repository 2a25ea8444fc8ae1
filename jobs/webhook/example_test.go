package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/jobs/webhook"
)

// The handler is what a queue client's Work takes. Here it is called directly.
func ExampleNew() {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "Throttling: rate exceeded", http.StatusBadRequest)
	}))
	defer provider.Close()

	deliver, err := webhook.New(webhook.Target{
		URL:        provider.URL,
		ThrottleOn: []webhook.Match{{Status: 400, Body: "Throttling"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	err = deliver(context.Background(), jobs.Job{ID: "1", Payload: []byte("hello")})
	fmt.Println(errors.Is(err, jobs.ErrThrottled), err)
	// Output: true the target answered 400 Bad Request: Throttling: rate exceeded
}
