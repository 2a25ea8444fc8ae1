package rows

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// maxColumns is as many as a spreadsheet has.
const maxColumns = 16384

// columns is what a header says about the rows below it.
type columns struct {
	names []string
	// width counts the columns up to the last that has a name.
	width int
	// key and id are column numbers, or -1.
	key, id int
	fields  []field
}

// field is one member of a row's payload.
type field struct {
	column int
	// opening is the JSON that comes before the value.
	opening []byte
}

func nameColumns(header record, o Options) (columns, error) {
	c := columns{width: extent(header.cells)}
	if len(header.cells) > maxColumns {
		return c, faultAt(header.line, "the header has %d columns: use at most %d", len(header.cells), maxColumns)
	}
	for _, cell := range header.cells {
		if !utf8.ValidString(cell) {
			return c, faultAt(header.line, "%v", errNotUTF8)
		}
		c.names = append(c.names, cleanName(cell))
	}
	for _, name := range o.named() {
		if c.find(name) < 0 {
			return c, faultAt(header.line, "there is no column %q; the header has %.300q", name, strings.Join(c.names, ", "))
		}
	}
	c.key, c.id = c.find(o.KeyColumn), c.find(o.IDColumn)

	uses := map[string]int{}
	for _, name := range c.names {
		uses[strings.ToLower(name)]++
	}
	inUse := o.named()
	for _, name := range o.Columns {
		c.addField(cleanName(name), c.find(name))
	}
	if len(o.Columns) == 0 {
		inUse = c.names
		for i, name := range c.names {
			c.addField(name, i)
		}
	}
	for _, name := range inUse {
		if name != "" && uses[strings.ToLower(name)] > 1 {
			return c, faultAt(header.line, "two columns are named %.80q: rename one", name)
		}
	}
	return c, nil
}

func (c *columns) addField(name string, column int) {
	if name == "" {
		return
	}
	opening := []byte(",")
	if len(c.fields) == 0 {
		opening = []byte("{")
	}
	c.fields = append(c.fields, field{column: column, opening: append(appendString(opening, name), ':')})
}

// find returns the number of the named column, or -1.
func (c *columns) find(name string) int { return indexOf(c.names, name) }

func indexOf(cells []string, name string) int {
	return slices.IndexFunc(cells, func(cell string) bool { return !blank(name) && sameName(cell, name) })
}

// named lists the columns that the options ask for.
func (o Options) named() []string {
	return slices.DeleteFunc(append([]string{o.KeyColumn, o.IDColumn}, o.Columns...), func(name string) bool { return name == "" })
}

func sameName(a, b string) bool { return strings.EqualFold(cleanName(a), cleanName(b)) }

// cleanName also drops the byte order mark that joining two files leaves before a header.
func cleanName(name string) string { return strings.TrimSpace(strings.TrimPrefix(name, "\ufeff")) }
