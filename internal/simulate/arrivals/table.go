package arrivals

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weirq/weir/internal/cli/rows"
)

var (
	wordEdge = regexp.MustCompile(`([a-z])([A-Z])`)
	nonWord  = regexp.MustCompile(`[^a-z0-9]+`)
	timeWord = regexp.MustCompile(`\b(t|ts|time|timestamp|date|datetime|at|when|epoch|offset|arrival|arrived|created|received)\b`)
	// spanWord marks a column such as response_time, which holds no arrivals.
	spanWord = regexp.MustCompile(`\b(response|request|wait|run|processing|service|duration|latency|taken|zone)\b`)
)

// words spells sentAt, SENT_AT and "Sent at:" alike.
func words(name string) string {
	name = strings.NewReplacer("µ", "u", "μ", "u").Replace(wordEdge.ReplaceAllString(name, "$1 $2"))
	return strings.TrimSpace(nonWord.ReplaceAllString(strings.ToLower(name), " "))
}

// findColumn reads text as a CSV table.
func findColumn(text string, layout Layout) (column, error) {
	options := rows.Options{Columns: layout.Column, HeaderLine: int(layout.HeaderLine)}
	if layout.Delimiter != "" {
		if utf8.RuneCountInString(layout.Delimiter) > 1 || strings.ContainsAny(layout.Delimiter, "\"\r\n") {
			return column{}, fmt.Errorf("--delimiter %.40q cannot separate cells: give one character", layout.Delimiter)
		}
		options.Delimiter, _ = utf8.DecodeRuneInString(layout.Delimiter)
	}
	table := func(yield func(record, error) bool) {
		for row, err := range rows.CSV(strings.NewReader(text), options) {
			if !yield(recordOf(row, err)) {
				return
			}
		}
	}
	names := layout.Column
	for first, err := range table {
		if err == nil && len(names) == 0 {
			names, err = first.timeColumns()
		}
		if err != nil {
			return column{}, err
		}
		break
	}
	options.Columns = names
	return column{header: strings.Join(names, " "), cells: func(yield func(cell, error) bool) {
		for r, err := range table {
			if !yield(r.join(names), err) {
				return
			}
		}
	}}, nil
}

// record is a row's cells, by the names of their columns.
type record struct {
	line  int
	cells map[string]string
}

func recordOf(row rows.Row, err error) (record, error) {
	r := record{line: row.Line}
	switch {
	case err != nil:
		return r, err
	case row.Problem != nil:
		return r, faultAt(row.Line, "%v", row.Problem)
	}
	err = json.Unmarshal(row.Payload, &r.cells)
	return r, err
}

func (r record) join(names []string) cell {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = strings.TrimSpace(r.cells[name])
	}
	return cell{r.line, strings.Join(parts, " ")}
}

// timeColumns picks a date and a time column, or the only one that holds a date or is named like a time.
func (r record) timeColumns() ([]string, error) {
	all := slices.Sorted(maps.Keys(r.cells))
	var likely []string
	byWords := map[string]string{}
	for _, name := range all {
		text, plain := strings.TrimSpace(r.cells[name]), words(name)
		byWords[plain] = name
		if strings.Contains(text, ":") && isTime(text) || timeWord.MatchString(plain) && !spanWord.MatchString(plain) {
			likely = append(likely, name)
		}
	}
	if pair := []string{byWords["date"], byWords["time"]}; !slices.Contains(pair, "") && isTime(r.join(pair).text) {
		return pair, nil
	}
	for _, candidates := range [][]string{likely, all} {
		if len(candidates) == 1 {
			return candidates, nil
		}
	}
	return nil, faultAt(r.line, "it is not clear which column holds the times: name one of %.40q with --column", all[:min(len(all), 20)])
}
