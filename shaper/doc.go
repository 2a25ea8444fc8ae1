// Package shaper limits how fast, or how many at once, things may happen.
//
// A [Spec] describes one limit: a token bucket, a leaky bucket, a fixed or
// sliding window, a count of calls in flight, or a random percentage. A
// [Limiter] enforces any number of them together, over all calls or for each
// key, and is safe for concurrent use. Package httplimit puts one in front of
// an HTTP handler.
//
// A [Meter] is the bare arithmetic of one limit, for code that brings its own
// clock, locking and storage.
package shaper
