package shaper

import (
	"errors"
	"fmt"
	"math/rand/v2"
)

const (
	defaultMaxKeys = 1_000_000
	mostKeys       = 1_000_000_000
)

// Limits configure a [Limiter]. A call must pass all of them, and a refused
// call uses up none. Each judges a call as it arrives, and a call that several
// delay waits for the longest.
type Limits struct {
	// Shared count all calls together, whatever their key.
	Shared []Spec
	// PerKey count the calls of each key apart. The empty key is a key like any other.
	PerKey []Spec
	// MaxKeys bounds memory, and defaults to a million. A key is forgotten only
	// once its whole allowance is back, so while this many are in use, the first
	// of PerKey refuses new ones.
	MaxKeys int
	// Random makes Sample repeatable. Nil means a randomly seeded source.
	Random rand.Source
}

// Validate returns the first problem with ls, and its cure.
func (ls Limits) Validate() error {
	if len(ls.Shared)+len(ls.PerKey) == 0 {
		return errors.New("a limiter needs at least one limit: add one to Shared or PerKey")
	}
	if ls.MaxKeys < 0 || ls.MaxKeys > mostKeys {
		return fmt.Errorf("MaxKeys %d is out of range: use 1 to 1e9, or 0 for a million", ls.MaxKeys)
	}
	for i, s := range ls.Shared {
		if err := s.Validate(); err != nil {
			return fmt.Errorf("limit Shared[%d]: %w", i, err)
		}
	}
	for i, s := range ls.PerKey {
		if err := s.Validate(); err != nil {
			return fmt.Errorf("limit PerKey[%d]: %w", i, err)
		}
	}
	return nil
}
