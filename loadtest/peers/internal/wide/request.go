package wide

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers}}

// request calls the API and returns the reply's body. Any status but 2xx is an error.
func request(ctx context.Context, method, url, json string) ([]byte, error) {
	call, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(json))
	if err != nil {
		return nil, err
	}
	call.Header.Set("Content-Type", "application/json")
	reply, err := httpClient.Do(call)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s %s: %s: %.300s", method, url, reply.Status, body)
	}
	return body, err
}

func errorOf[T any](_ T, err error) error { return err }
