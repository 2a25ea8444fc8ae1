package traffic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/weirq/weir/queue/spec"
)

// The timeout is longer than an ingress holds a call while the keeper is away.
var client = &http.Client{
	Timeout:   30 * time.Second,
	Transport: &http.Transport{MaxIdleConnsPerHost: MaxConnections, IdleConnTimeout: 30 * time.Second},
}

// Door is one queue at one ingress.
type Door struct {
	Server, Queue, Token string
}

// Doors returns the same queue at each of several ingresses.
func Doors(servers []string, queue, token string) []Door {
	doors := make([]Door, len(servers))
	for i, server := range servers {
		doors[i] = Door{Server: strings.TrimRight(server, "/"), Queue: queue, Token: token}
	}
	return doors
}

// Reply is an ingress's answer, with the fields of an acceptance or a problem read from its body.
type Reply struct {
	Status int         `json:"-"`
	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`
	ID     string      `json:"id"`
	Reason spec.Reason `json:"reason"`
	Detail string      `json:"detail"`
}

func (r Reply) String() string {
	return fmt.Sprintf("%d %.300q", r.Status, cmp.Or(r.Detail, string(r.Body)))
}

// Call sends a request to a path below the queue's, such as "/jobs". Headers
// are pairs of name and value. Only the lack of an answer is an error.
func (d Door) Call(ctx context.Context, method, path string, body []byte, headers ...string) (Reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, d.Server+"/v1/queues/"+url.PathEscape(d.Queue)+path, bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	if d.Token != "" {
		req.Header.Set("Authorization", "Bearer "+d.Token)
	}
	for i := 0; i+1 < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := client.Do(req)
	if err != nil {
		return Reply{}, err
	}
	defer resp.Body.Close()
	reply := Reply{Status: resp.StatusCode, Header: resp.Header}
	if reply.Body, err = io.ReadAll(resp.Body); err != nil {
		return Reply{}, err
	}
	_ = json.Unmarshal(reply.Body, &reply) // A proxy's error page has none of the fields.
	return reply, nil
}

// Describe returns the queue's settings and stats.
func (d Door) Describe(ctx context.Context) (spec.Queue, error) {
	return Ask[spec.Queue](ctx, d, http.MethodGet, "", nil)
}

// Ask makes a call that must succeed, and decodes its answer.
func Ask[T any](ctx context.Context, d Door, method, path string, body []byte) (answer T, err error) {
	reply, err := d.Call(ctx, method, path, body)
	if err != nil {
		return answer, err
	}
	if reply.Status/100 != 2 {
		return answer, fmt.Errorf("%s %s%s at %s: %v", method, d.Queue, path, d.Server, reply)
	}
	err = json.Unmarshal(reply.Body, &answer)
	return answer, err
}
