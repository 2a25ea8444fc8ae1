package load

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http/httputil"
	"strconv"
)

// messageReader reads HTTP/1.1 as net/http, nginx and Node.js write it.
type messageReader struct {
	in *bufio.Reader
	// body is that of the latest message.
	body bytes.Buffer
}

func (r *messageReader) request() error {
	if _, err := r.in.ReadSlice('\n'); err != nil {
		return err
	}
	return r.headersAndBody()
}

func (r *messageReader) reply() (status int, err error) {
	line, err := r.in.ReadSlice('\n')
	if err != nil {
		return 0, err
	}
	rest, isReply := bytes.CutPrefix(line, []byte("HTTP/1.1 "))
	code, err := strconv.ParseUint(string(rest[:min(3, len(rest))]), 10, 16)
	if !isReply || err != nil {
		return 0, fmt.Errorf("%.40q is not a status line", line)
	}
	return int(code), r.headersAndBody()
}

func (r *messageReader) headersAndBody() error {
	length, chunked, err := r.headers()
	if err != nil {
		return err
	}
	r.body.Reset()
	if chunked {
		if _, err = r.body.ReadFrom(httputil.NewChunkedReader(r.in)); err == nil {
			_, _, err = r.headers() // the trailer
		}
		return err
	}
	r.body.Grow(length)
	body := r.body.AvailableBuffer()[:length]
	_, err = io.ReadFull(r.in, body)
	r.body.Write(body)
	return err
}

func (r *messageReader) headers() (length int, chunked bool, err error) {
	for {
		line, err := r.in.ReadSlice('\n')
		if line = bytes.TrimSpace(line); err != nil || len(line) == 0 {
			return length, chunked, err
		}
		if value, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found {
			const lengthBits = 24
			parsed, err := strconv.ParseUint(string(value), 10, lengthBits)
			if err != nil {
				return 0, false, err
			}
			length = int(parsed)
		}
		chunked = chunked || string(line) == "Transfer-Encoding: chunked"
	}
}
