// Command weir runs all of Weir in one process, and is the operator's command line.
package main

import "github.com/weirq/weir/internal/program"

func main() { program.Main(program.Weir) }
