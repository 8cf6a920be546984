package deploy

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Terminal asks the operator questions. A nil one means that there is nobody to ask.
type Terminal struct {
	in  *bufio.Scanner
	out io.Writer
}

// NewTerminal returns a terminal that reads answers from in.
func NewTerminal(in io.Reader, out io.Writer) *Terminal { return &Terminal{bufio.NewScanner(in), out} }

var errNoAnswer = errors.New("the input ended before the question was answered")

func (t *Terminal) ask(question string) (string, error) {
	fmt.Fprint(t.out, question, ": ")
	if !t.in.Scan() {
		fmt.Fprintln(t.out)
		return "", errors.Join(errNoAnswer, t.in.Err())
	}
	return strings.TrimSpace(t.in.Text()), nil
}

// confirm asks until the answer is yes or no.
func (t *Terminal) confirm(question string) (bool, error) {
	for {
		answer, err := t.ask(question + " (yes or no)")
		if err != nil {
			return false, err
		}
		switch strings.ToLower(answer) {
		case "y", "yes":
			return true, nil
		case "n", "no":
			return false, nil
		}
	}
}
