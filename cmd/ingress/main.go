// Command ingress takes jobs over HTTP into bounded, durable queues, and serves the dashboard.
package main

import "github.com/weirq/weir/internal/program"

func main() { program.Main(program.Ingress) }
