package rows

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// readTop returns the first lines of a file, each with its ending, and the rest.
func readTop(in *bufio.Reader, headerLine int) (top []string, rest io.Reader, err error) {
	in = withLineFeeds(in)
	for size, sampled := 0, 0; sampled < sampleLines && size < 2*maxRow; {
		line, err := in.ReadSlice('\n')
		switch {
		case sampled == 0 && bytes.IndexByte(line, 0) >= 0:
			return nil, nil, notText(len(top) + 1)
		case errors.Is(err, bufio.ErrBufferFull):
			return nil, nil, faultAt(len(top)+1, "the line is over 1 MiB: is this a CSV file?")
		case errors.Is(err, io.EOF):
			return append(top, string(line)), strings.NewReader(""), nil
		case err != nil:
			return nil, nil, err
		}
		top = append(top, string(line))
		size += len(line)
		if len(top) >= headerLine && len(bytes.TrimSpace(line)) > 0 {
			sampled++
		}
	}
	return top, in, nil
}

// withLineFeeds mends lines that end in a carriage return alone, as in Excel's "CSV (Macintosh)".
func withLineFeeds(in *bufio.Reader) *bufio.Reader {
	_, _ = in.Peek(1) // an error comes again on the next read
	start, _ := in.Peek(in.Buffered())
	if bytes.Contains(start, []byte("\n")) || !bytes.Contains(bytes.TrimSuffix(start, []byte("\r")), []byte("\r")) {
		return in
	}
	return bufio.NewReaderSize(returnsAsFeeds{in}, maxRow)
}

type returnsAsFeeds struct{ io.Reader }

func (r returnsAsFeeds) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i := range n {
		if p[i] == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
