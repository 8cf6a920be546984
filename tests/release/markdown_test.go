//go:build full

package release

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// step is a command in a page's code block, and the lines that the page says it prints.
type step struct {
	Command string
	Prints  []string
}

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)\n *```$")
	comment   = regexp.MustCompile(`\s+# .*`)
)

// stepsOf returns a page's commands. Every line of an sh block is one, and so is a console block's line after "$ ".
func stepsOf(t *testing.T, page string) []step {
	t.Helper()
	var steps []step
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		language, text := block[1], strings.TrimSpace(block[2])
		if language != "sh" && (language != "console" || !strings.HasPrefix(text, "$ ")) {
			t.Fatalf("this block is neither sh, nor console with a command first:\n%s", block[0])
		}
		for line := range strings.Lines(text) {
			line, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ ")
			if prompted || language == "sh" {
				steps = append(steps, step{Command: comment.ReplaceAllString(line, "")})
			} else {
				last := &steps[len(steps)-1]
				last.Prints = append(last.Prints, line)
			}
		}
	}
	return steps
}

// pattern matches a whole line of output as a page shows it, where … stands for any text.
func pattern(line string) string {
	return "(?m)^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$"
}

func TestAPagesCommandsAreReadWithTheirOutput(t *testing.T) {
	page := "Text.\n\n```sh\none   # why\ntwo\n```\n\n1. More:\n\n   ```console\n   $ three\n   said\n   $ four\n   ```\n"
	want := []step{{Command: "one"}, {Command: "two"}, {Command: "three", Prints: []string{"said"}}, {Command: "four"}}
	if diff := cmp.Diff(want, stepsOf(t, page)); diff != "" {
		t.Error(diff)
	}
}
