package wire

import (
	"encoding/base32"
	"encoding/binary"
	"hash/crc32"
)

// ID names a job: its queue's random incarnation, and its place in that queue.
type ID struct {
	Queue uint32
	Seq   uint64
}

// The alphabet sorts as the numbers do, and is safe in URLs, shells and spreadsheets.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// String returns the id that users see. The prefix keeps it from reading as a number.
func (id ID) String() string { return seal('j', id.append(make([]byte, 0, 24))) }

// LeaseID returns the name of one run of the job.
func (id ID) LeaseID(token uint64) string {
	return seal('l', binary.BigEndian.AppendUint64(id.append(make([]byte, 0, 24)), token))
}

// ParseID is the reverse of [ID.String].
func ParseID(text string) (id ID, ok bool) {
	raw, ok := unseal('j', text, 12)
	if !ok {
		return ID{}, false
	}
	return readID(raw), true
}

// ParseLeaseID is the reverse of [ID.LeaseID].
func ParseLeaseID(text string) (id ID, token uint64, ok bool) {
	raw, ok := unseal('l', text, 20)
	if !ok {
		return ID{}, 0, false
	}
	return readID(raw), binary.BigEndian.Uint64(raw[12:]), true
}

func (id ID) append(raw []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(raw, id.Queue), id.Seq)
}

func readID(raw []byte) ID {
	return ID{Queue: binary.BigEndian.Uint32(raw), Seq: binary.BigEndian.Uint64(raw[4:])}
}

// seal adds a checksum, so that a mistyped id is not found rather than another job's.
func seal(prefix byte, raw []byte) string {
	sum := crc32.ChecksumIEEE(raw)
	raw = append(raw, byte(sum>>16), byte(sum>>8), byte(sum))
	return string(idEncoding.AppendEncode(append(make([]byte, 0, 40), prefix), raw))
}

func unseal(prefix byte, text string, size int) ([]byte, bool) {
	if len(text) != 1+idEncoding.EncodedLen(size+3) {
		return nil, false
	}
	raw, err := idEncoding.DecodeString(text[1:])
	if err != nil || len(raw) < size || seal(prefix, raw[:size]) != text {
		return nil, false
	}
	return raw, true
}
