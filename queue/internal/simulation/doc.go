// Package simulation holds only tests. They run the real keeper and the real
// worker sessions on fake time, over a log and a network that fail by a seed.
package simulation
