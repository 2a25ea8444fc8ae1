package wire

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
	"github.com/weirq/weir/shaper"
)

// samples has a message of every kind, with its fields set.
func samples() []Message {
	full := spec.Error{Reason: spec.Capacity, Message: "full", RetryAfter: 1}
	outcome := Outcome{Seq: 1, Token: math.MaxUint64, Result: Throttled, Took: 2, RetryAfter: math.MinInt64, Error: "slow down"}
	return []Message{
		&Submit{Offers: []Offer{
			{
				Queue: "sms", Key: "k", Priority: jobs.High, Cost: 1, Delay: 2, At: shaper.Never, TTL: 3,
				Idempotency: Idempotency{Key: [2]uint64{4, 5}, Payload: 6}, SameCall: true, WillWait: true, InOrder: true, Weight: 7, Body: []byte{0xff},
			},
			{Queue: "sms", Body: []byte{1}},
			{Queue: "mail", Body: []byte{2}},
		}},
		&Answers{Items: []Answer{{Job: ID{Queue: 1, Seq: 2}, Repeated: true, Wait: 3}, {Refusal: 1}}, Errors: []spec.Error{full}},
		&Report{
			Queue: "sms", Session: 1, Sent: 2, Slots: 3, Hold: jobs.ScopeKey, RoundTrip: 4, Transit: 5, Seen: 6,
			Outcomes: []Outcome{outcome}, Full: true, Holding: []Run{{Seq: 7, Token: 8}}, Leaving: true,
		},
		&Grant{
			Epoch: 1, Queue: 2, Echo: 3, Heard: 4, Decided: 5, Sent: 6, Through: 7, Lease: 8, Window: 9,
			Recall: true, RecallKeys: []string{"k"}, Lost: []uint64{10},
			Permits: []Permit{{Run: outcome.Run, Slot: 11, Accepted: 12, Key: "k", Priority: jobs.Low, Cost: 13, Attempt: 14, Body: Stored{Data: []byte{0}}}},
		},
		&Pull{Queue: "sms", Sent: 1, Transit: 2, Max: 3, Wait: 4},
		&Settle{Items: []Settlement{{Queue: "sms", Incarnation: math.MaxUint32, Outcome: outcome}}},
		&Ask{Limiter: "api", Specs: []shaper.Spec{{Algorithm: shaper.TokenBucket, Rate: shaper.PerSecond(2.5), Burst: 1, MaxWait: 2, Limit: 3, Percent: 4}}, Takes: []Take{{Key: "k", Cost: 5}}},
		&Verdicts{Items: []Verdict{{RefusedBy: 1, Wait: 2}}},
		// No ids must not turn into nil, which means all.
		&Command{Op: OpDeleteDead, Name: "sms", Document: []byte(`{"rate":"1/s"}`), IDs: []string{}, After: math.MaxUint64},
		&Reply{Jobs: []spec.Status{{ID: "j", State: jobs.Dead}}, Bodies: []Stored{{Data: []byte{0xff}}}, Count: 1, More: true},
		&Beacon{Group: "default", Phase: Serving, Epoch: 1, Score: -2, Trouble: "no room"},
		&Refusal{Error: full},
	}
}

func TestEveryKindOfMessageReadsBack(t *testing.T) {
	if len(samples()) != len(blank) {
		t.Fatalf("%d samples for %d kinds of message", len(samples()), len(blank))
	}
	for _, sent := range samples() {
		data := Append(nil, sent)
		for _, laterFields := range []string{"", "\x01\x02"} {
			got, err := Decode(append(data, laterFields...))
			if diff := cmp.Diff(sent, got); err != nil || diff != "" {
				t.Errorf("%T: %v (-sent +got):\n%s", sent, err, diff)
			}
		}
		for cut := range data {
			if _, err := Decode(data[:cut]); !errors.Is(err, ErrMalformed) {
				t.Errorf("%T cut to %d of %d bytes: got %v", sent, cut, len(data), err)
			}
		}
	}
}

func TestAnotherVersionIsNamed(t *testing.T) {
	data := Append(nil, &Pull{})
	data[0]++
	if _, err := Decode(data); err == nil || !strings.Contains(err.Error(), "same release") {
		t.Errorf("got %v", err)
	}
}

func FuzzMessage(f *testing.F) {
	for _, m := range samples() {
		f.Add(Append(nil, m))
	}
	f.Add([]byte{version, byte(kindSubmit), 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Add([]byte{version, byte(kindAnswers), 0, 1, 9})
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Decode(data)
		if err != nil {
			return
		}
		if answers, ok := m.(*Answers); ok {
			for i, item := range answers.Items {
				if refused := answers.Err(i) != nil; refused != (item.Refusal > 0) {
					t.Fatalf("item %d of %+v: refused is %t", i, answers, refused)
				}
			}
		}
		written := Append(nil, m)
		again, err := Decode(written)
		if err != nil {
			t.Fatalf("%+v does not read back: %v", m, err)
		}
		if rewritten := Append(nil, again); !bytes.Equal(rewritten, written) {
			t.Fatalf("%q reads back as %q", written, rewritten)
		}
	})
}

func FuzzIDReadsBack(f *testing.F) {
	f.Add(uint32(0), uint64(0), uint64(0))
	f.Add(uint32(7), uint64(255), uint64(1))
	f.Add(uint32(math.MaxUint32), uint64(math.MaxUint64), uint64(math.MaxUint64))
	safe := regexp.MustCompile(`^[a-z][a-z0-9]+$`)
	f.Fuzz(func(t *testing.T, queue uint32, seq, token uint64) {
		id := ID{Queue: queue, Seq: seq}
		text, lease := id.String(), id.LeaseID(token)
		if got, ok := ParseID(text); !ok || got != id || !safe.MatchString(text) {
			t.Errorf("%v is %q, which reads as %v, %t", id, text, got, ok)
		}
		if got, gotToken, ok := ParseLeaseID(lease); !ok || got != id || gotToken != token || !safe.MatchString(lease) {
			t.Errorf("%v with token %d is %q, which reads as %v, %d, %t", id, token, lease, got, gotToken, ok)
		}
		if next := (ID{Queue: queue, Seq: seq + 1}); next.Seq > seq && next.String() <= text {
			t.Errorf("%q does not sort after %q", next, text)
		}
	})
}

func FuzzIDHasOneSpelling(f *testing.F) {
	id := ID{Queue: 7, Seq: 42}
	text := id.String()
	for _, seed := range []string{"", text, id.LeaseID(1), strings.ToUpper(text), "l" + text[1:], text[:len(text)-1] + "\n", "j" + strings.Repeat("\n", 24)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, ok := ParseID(text); ok && id.String() != text {
			t.Errorf("%q reads as %q", text, id)
		}
		if id, token, ok := ParseLeaseID(text); ok && id.LeaseID(token) != text {
			t.Errorf("%q reads as %q", text, id.LeaseID(token))
		}
	})
}

func TestAMistypedIDNamesNoJob(t *testing.T) {
	text := ID{Queue: 7, Seq: 42}.String()
	for i := range len(text) {
		for typo := byte('0'); typo <= 'z'; typo++ {
			mistyped := text[:i] + string(typo) + text[i+1:]
			if id, ok := ParseID(mistyped); ok && mistyped != text {
				t.Errorf("%q reads as %#v", mistyped, id)
			}
		}
	}
}
