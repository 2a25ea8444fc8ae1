package simulate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/weirq/weir/shaper"
)

// maxArrivals bounds the time and memory of one run.
const maxArrivals = 5_000_000

// patterns give the seconds from the start to each arrival in turn, numbered from 0.
var patterns = map[string]func(offer shaper.Rate, length float64) func(n float64) float64{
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
		random, at := rand.New(repeatable()), 0.0
		return func(float64) float64 {
			at += random.ExpFloat64() / offer.PerSecond()
			return at
		}
	},
}

// repeatable makes every run of the same command give the same result.
func repeatable() rand.Source { return rand.NewPCG(1, 1) }

// generate returns a pattern's arrivals, in order. They start on the edge of every fixed window.
func generate(pattern string, offer shaper.Rate, length time.Duration) ([]shaper.Time, error) {
	var arrivals []shaper.Time
	next := patterns[pattern](offer, length.Seconds())
	for len(arrivals) <= maxArrivals {
		at := math.Round(next(float64(len(arrivals))) * float64(time.Second))
		if at >= float64(length) {
			return arrivals, nil
		}
		arrivals = append(arrivals, shaper.Time(at))
	}
	return nil, fmt.Errorf("%v for %v makes over 5,000,000 arrivals: lower --offer, or shorten --for", offer, length)
}
