package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirq/weir/queue/queuetest"
)

func TestTheLastStagePushesBack(t *testing.T) {
	client := queuetest.New(t)
	var out strings.Builder
	if err := run(t.Context(), client, &out); err != nil {
		t.Fatal(err)
	}

	progress, finished := strings.CutSuffix(out.String(), fmt.Sprintf("\npublished %d\n", documents))
	if !finished {
		t.Fatalf("the output is\n%s", &out)
	}
	for line := range strings.Lines(progress) {
		var submitted, published int
		if _, err := fmt.Sscanf(line, "submitted %d, published %d", &submitted, &published); err != nil {
			t.Fatal(line, err)
		}
		if submitted-published > len(stages)*capacity {
			t.Errorf("the producer ran ahead: %s", line)
		}
	}
	for _, stage := range stages {
		q, err := client.Queue(t.Context(), stage.name)
		if err != nil {
			t.Fatal(err)
		}
		if totals := q.Stats.Totals; totals.Started != documents || totals.Done != documents || q.Stats.Dead != 0 {
			t.Errorf("%s: a job is dead, unfinished or redone: %+v", stage.name, totals)
		}
	}
}
