// Package wire defines the bytes that clients and keepers exchange, and the
// coder that the keeper's log is written with.
package wire

import (
	"encoding/binary"
	"errors"
	"math"
)

// ErrMalformed means that bytes were cut short or are not what their type says.
var ErrMalformed = errors.New("malformed record")

// Coder writes fields or reads them, so that one function per type describes
// both directions. The zero value writes. After a failed read, every further
// read gives zero and Err is set.
type Coder struct {
	// Buf is what has been written, or what is left to read.
	Buf     []byte
	Err     error
	reading bool
}

// Reader returns a Coder that reads data. Byte slices that it gives alias data.
func Reader(data []byte) *Coder { return &Coder{Buf: data, reading: true} }

func (c *Coder) fail() { c.Buf, c.Err = nil, ErrMalformed }

// Uint codes an unsigned integer as a varint.
func Uint[T ~uint8 | ~uint32 | ~uint64](c *Coder, v *T) {
	if !c.reading {
		c.Buf = binary.AppendUvarint(c.Buf, uint64(*v))
		return
	}
	u, n := binary.Uvarint(c.Buf)
	if *v = T(u); n <= 0 || uint64(*v) != u {
		*v = 0
		c.fail()
		return
	}
	c.Buf = c.Buf[n:]
}

// Int codes a signed integer as a zigzag varint.
func Int[T ~int | ~int8 | ~int32 | ~int64](c *Coder, v *T) {
	u := uint64(int64(*v)<<1) ^ uint64(int64(*v)>>63)
	Uint(c, &u)
	if c.reading {
		*v = T(int64(u>>1) ^ -int64(u&1))
	}
}

// Bool codes one byte.
func Bool(c *Coder, v *bool) {
	var u uint8
	if *v {
		u = 1
	}
	Uint(c, &u)
	if c.reading {
		*v = u != 0
	}
}

// Fixed codes eight bytes, for values that a varint would not shorten.
func Fixed[T ~int64 | ~uint64](c *Coder, v *T) {
	switch {
	case !c.reading:
		c.Buf = binary.LittleEndian.AppendUint64(c.Buf, uint64(*v))
	case len(c.Buf) < 8:
		*v = 0
		c.fail()
	default:
		*v, c.Buf = T(binary.LittleEndian.Uint64(c.Buf)), c.Buf[8:]
	}
}

// Float codes eight bytes.
func Float(c *Coder, v *float64) {
	bits := math.Float64bits(*v)
	Fixed(c, &bits)
	if c.reading {
		*v = math.Float64frombits(bits)
	}
}

// length codes a count of things that take at least one byte each.
func length(c *Coder, n int) int {
	u := uint64(n)
	Uint(c, &u)
	if c.reading && u > uint64(len(c.Buf)) {
		c.fail()
		return 0
	}
	return int(u)
}

// Bytes codes a length and that many bytes.
func Bytes(c *Coder, v *[]byte) {
	n := length(c, len(*v))
	if c.reading {
		*v, c.Buf = c.Buf[:n:n], c.Buf[n:]
	} else {
		c.Buf = append(c.Buf, *v...)
	}
}

// String codes as [Bytes] does. Reading allocates only if *v changes.
func String[T ~string](c *Coder, v *T) {
	n := length(c, len(*v))
	if !c.reading {
		c.Buf = append(c.Buf, *v...)
		return
	}
	if string(*v) != string(c.Buf[:n]) {
		*v = T(c.Buf[:n])
	}
	c.Buf = c.Buf[n:]
}

// List codes a length and each item.
func List[T any](c *Coder, v *[]T, item func(*T, *Coder)) {
	n := length(c, len(*v))
	if c.reading {
		*v = nil
		if n > 0 {
			*v = make([]T, n)
		}
	}
	for i := range *v {
		item(&(*v)[i], c)
	}
}
