// Package e2e tests Weir as its users meet it: real processes, reached through
// HTTP and the command line alone. The tests assert bounds and counts, never
// speed, so that they hold on a slow and busy machine.
package e2e
