// Command worker delivers queued jobs to their targets at the fleet's rate.
package main

import "github.com/weirq/weir/internal/program"

func main() { program.Main(program.Worker) }
