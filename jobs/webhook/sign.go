package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/weirq/weir/jobs"
)

// signer holds the keys of Standard Webhooks' symmetric scheme, v1.
type signer [][]byte

func newSigner(secrets []string) (signer, error) {
	var keys signer
	for _, secret := range secrets {
		key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
		if err != nil || len(key) == 0 {
			return nil, errors.New("is not whsec_ followed by base64: make one with `echo whsec_$(openssl rand -base64 32)`")
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// appendHeaders signs at the moment of sending, since receivers refuse an old timestamp.
func (s signer) appendHeaders(headers []jobs.Header, id string, payload []byte) []jobs.Header {
	if len(s) == 0 {
		return headers
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	prefix := []byte(id + "." + timestamp + ".")
	signatures := make([]byte, 0, 128)
	for _, key := range s {
		mac := hmac.New(sha256.New, key)
		mac.Write(prefix)
		mac.Write(payload)
		signatures = base64.StdEncoding.AppendEncode(append(signatures, " v1,"...), mac.Sum(nil))
	}
	return append(headers,
		jobs.Header{Name: "Webhook-Id", Value: id},
		jobs.Header{Name: "Webhook-Timestamp", Value: timestamp},
		jobs.Header{Name: "Webhook-Signature", Value: string(signatures[1:])})
}
