// Package shaper limits how fast, or how many at once, things may happen.
package shaper
