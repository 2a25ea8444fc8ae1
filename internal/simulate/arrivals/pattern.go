// Package arrivals makes the times at which jobs arrive: from a pattern, or from a file.
package arrivals

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/weirq/weir/shaper"
)

// Max bounds the arrivals, and so the time and memory, of one run.
const Max = 5_000_000

// Pattern is the shape of arrivals over time.
type Pattern string

// UnmarshalText accepts the name of a pattern, in any letter case.
func (p *Pattern) UnmarshalText(text []byte) error {
	if *p = Pattern(strings.ToLower(string(text))); patterns[*p] == nil {
		return fmt.Errorf("%.40q is unknown: use spike, steady, random or burst", text)
	}
	return nil
}

// patterns give the seconds from the start to each arrival in turn, numbered from 0.
var patterns = map[Pattern]func(offer shaper.Rate, length float64) func(n float64) float64{
	"steady": func(offer shaper.Rate, _ float64) func(float64) float64 {
		return func(n float64) float64 { return n / offer.PerSecond() }
	},
	"burst": func(offer shaper.Rate, _ float64) func(float64) float64 {
		return func(n float64) float64 { return math.Floor(n/offer.Count) * offer.Per.Seconds() }
	},
	"spike": func(offer shaper.Rate, length float64) func(float64) float64 {
		const height = 10
		before := offer.PerSecond() * length / 10
		return func(n float64) float64 {
			within := min(max(n-before, 0), height*before)
			return (n - within + within/height) / offer.PerSecond()
		}
	},
	"random": func(offer shaper.Rate, _ float64) func(float64) float64 {
		random, at := rand.New(rand.NewPCG(1, 1)), 0.0
		return func(float64) float64 {
			at += random.ExpFloat64() / offer.PerSecond()
			return at
		}
	},
}

// Generate returns the pattern's arrivals, in order. They start on the edge of every fixed window.
func (p Pattern) Generate(offer shaper.Rate, length time.Duration) ([]shaper.Time, error) {
	var arrivals []shaper.Time
	next := patterns[p](offer, length.Seconds())
	for len(arrivals) <= Max {
		at := math.Round(next(float64(len(arrivals))) * float64(time.Second))
		if at >= float64(length) {
			return arrivals, nil
		}
		arrivals = append(arrivals, shaper.Time(at))
	}
	return nil, fmt.Errorf("%v for %v makes over 5,000,000 arrivals: lower --offer, or shorten --for", offer, length)
}
