package cli

import (
	"errors"
	"fmt"

	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/jobs"
)

// key is the value of a --key flag. It is empty only if the flag is absent.
type key string

// UnmarshalText refuses an empty key: with an unset variable, `purge --key "$K"` would hit the whole queue.
func (k *key) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("the key is empty: give one, or leave --key out")
	}
	*k = key(text)
	return jobs.ValidateKey(string(text))
}

// narrow limits a request to the key, if there is one.
func (k key) narrow(r remote.Request) remote.Request {
	if k != "" {
		r.Query.Set("key", string(k))
	}
	return r
}

// of names the key, or else the whole queue.
func (k key) of(queue string) string {
	if k == "" {
		return "queue " + queue
	}
	return fmt.Sprintf("key %q of queue %s", string(k), queue)
}
