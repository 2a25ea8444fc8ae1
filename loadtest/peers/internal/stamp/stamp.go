// Package stamp makes payloads that carry a number, and logs when each one
// started, so that a run can prove that every job ran once. bullmq/main.js
// reads and writes the same two formats.
package stamp

import "bytes"

const (
	// Size is the payload size of every comparison with a peer.
	Size = 256

	digits = 14
	hex    = "0123456789abcdef"
)

// Payload returns a JSON string of size bytes, at least 16, that starts with n in hexadecimal.
func Payload(size int, n int64) []byte {
	payload := bytes.Repeat([]byte{'x'}, size)
	payload[0], payload[size-1] = '"', '"'
	Write(payload, n)
	return payload
}

// Write replaces the number in payload.
func Write(payload []byte, n int64) {
	for i := digits; i > 0; i, n = i-1, n>>4 {
		payload[i] = hex[n&15]
	}
}

// Read returns the number in payload, or -1 if it holds none.
func Read(payload []byte) int64 {
	if len(payload) < digits+2 {
		return -1
	}
	var n int64
	for _, c := range payload[1 : 1+digits] {
		switch {
		case '0' <= c && c <= '9':
			n = n<<4 | int64(c-'0')
		case 'a' <= c && c <= 'f':
			n = n<<4 | int64(c-'a'+10)
		default:
			return -1
		}
	}
	return n
}
