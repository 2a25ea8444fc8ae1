package program

import (
	"slices"
	"testing"
)

func TestMemoryIsReturnedAfterABurstAndOnceMoreAfterTheCaches(t *testing.T) {
	for name, test := range map[string]struct {
		allocations []uint64 // between looks; idle ones follow
		want        []int
	}{
		"idle":    {nil, nil},
		"a blip":  {[]uint64{worthReturning / 2}, nil},
		"a burst": {slices.Repeat([]uint64{worthReturning}, 30), []int{30, 30 + cacheLooks}},
	} {
		var l lull
		var allocated uint64
		var got []int
		for look, more := range append(test.allocations, make([]uint64, 100)...) {
			if allocated += more; l.due(allocated) {
				got = append(got, look)
			}
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: returned at looks %v, want %v", name, got, test.want)
		}
	}
}
