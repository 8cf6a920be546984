package cli

import (
	"bytes"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

// jsonFlag is the flag of every command that prints a list.
type jsonFlag struct {
	JSON bool `help:"Print JSON instead of a table."`
}

// table says how to print rows of T.
type table[T any] struct {
	heading []string
	cells   func(T) []string
	empty   string
}

func (t table[T]) print(out *output, flag jsonFlag, rows []T) error {
	return t.printPages(out, flag, func(yield func([]T, error) bool) { yield(rows, nil) })
}

// printPages prints each page as it arrives, so that a long list begins at once and is never held whole.
func (t table[T]) printPages(out *output, flag jsonFlag, pages iter.Seq2[[]T, error]) error {
	if flag.JSON {
		return printJSONArray(out.stdout, pages)
	}
	var printed columns
	for rows, err := range pages {
		if err != nil {
			return err
		}
		var lines [][]string
		if len(rows) > 0 && printed.widths == nil {
			lines = append(lines, slices.Clone(t.heading))
		}
		for _, row := range rows {
			lines = append(lines, t.cells(row))
		}
		if _, err := out.stdout.Write(printed.format(lines)); err != nil {
			return err
		}
	}
	if printed.widths == nil {
		out.printf("%s", t.empty)
	}
	return nil
}

// columns lines up cells. Unlike text/tabwriter it keeps its widths from one page to the next, where they can only grow.
type columns struct{ widths []int }

func (c *columns) format(lines [][]string) []byte {
	const gap = 2
	for _, cells := range lines {
		for i := range cells {
			if i == len(c.widths) {
				c.widths = append(c.widths, 0)
			}
			cells[i] = printable(cells[i])
			c.widths[i] = max(c.widths[i], utf8.RuneCountInString(cells[i]))
		}
	}
	var text bytes.Buffer
	for _, cells := range lines {
		for i, cell := range cells {
			text.WriteString(cell)
			if i < len(cells)-1 {
				text.WriteString(strings.Repeat(" ", c.widths[i]+gap-utf8.RuneCountInString(cell)))
			}
		}
		text.WriteByte('\n')
	}
	return text.Bytes()
}

// printJSONArray prints what printJSON would print of all the rows. After an error the array is left open.
func printJSONArray[T any](w io.Writer, pages iter.Seq2[[]T, error]) error {
	const margin, rowsAtOnce = "  ", 500
	var text bytes.Buffer
	encoder, before, end := newJSONEncoder(&text, margin), "[\n", "[]\n"
	for page, err := range pages {
		if err != nil {
			return err
		}
		for rows := range slices.Chunk(page, rowsAtOnce) {
			for _, row := range rows {
				text.WriteString(before + margin)
				if err := encoder.Encode(row); err != nil {
					return err
				}
				text.Truncate(text.Len() - len("\n"))
				before, end = ",\n", "\n]\n"
			}
			if _, err := text.WriteTo(w); err != nil {
				return err
			}
		}
	}
	_, err := io.WriteString(w, end)
	return err
}
