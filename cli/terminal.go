package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
)

// terminal is where a command asks a person before it goes on.
type terminal struct {
	stdin  io.Reader
	stderr io.Writer
}

var errDeclined = errors.New("nothing was changed")

// confirm asks a question if a person is at the terminal, and returns an error unless they say yes. A script is not asked.
func (t terminal) confirm(ctx context.Context, question string) error {
	if file, ok := t.stdin.(*os.File); !ok || !isatty.IsTerminal(file.Fd()) {
		return nil
	}
	fmt.Fprintf(t.stderr, "%s [y/N] ", printable(question))
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(t.stdin).ReadString('\n') // no answer is a no
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done(): // Ctrl-C
	}
	return errDeclined
}
