package backup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/protocol"
)

// MaxBytes bounds a file, which is read whole.
const MaxBytes = 512 << 20

// ErrTooLarge is the error of a file over MaxBytes.
var ErrTooLarge = fmt.Errorf("the file is over %d MiB, the most that import reads", MaxBytes>>20)

// Read reads a file, and checks all of it.
func Read(r io.Reader) (*Contents, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxBytes {
		return nil, ErrTooLarge
	}
	f, err := parse(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return nil, err
	}
	return f.check()
}

func parse(text []byte) (*File, error) {
	var f File
	decoder := json.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&f)
	syntax, badSyntax := errors.AsType[*json.SyntaxError](err)
	wrong, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New("the file is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fmt.Errorf("the file is cut off at line %d: copy or export it again", lineAt(text, int64(len(text))))
	case !utf8.Valid(text):
		return nil, errors.New("the file is not UTF-8 text: unpack it, or save it as UTF-8 " +
			"(PowerShell's > writes UTF-16: use export --out)")
	case badSyntax:
		return nil, fmt.Errorf("the file is not JSON: line %d: %w", lineAt(text, syntax.Offset), err)
	case f.Format == "":
		return nil, fmt.Errorf("the file is JSON, but no master's export: it has no format of %q", Format)
	case f.Format != Format:
		return nil, fmt.Errorf("the file's format is %q, and this master reads %q", protocol.Sanitize(f.Format, 64), Format)
	case wrongType:
		return nil, fmt.Errorf("line %d: %s may not be %s", lineAt(text, wrong.Offset), wrong.Field,
			protocol.Sanitize(wrong.Value, 40))
	case err != nil:
		return nil, fmt.Errorf("the file is damaged: %w", err)
	}
	end := decoder.InputOffset()
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the export ends at line %d, and more text follows it", lineAt(text, end))
	}
	return &f, nil
}

func lineAt(text []byte, offset int64) int {
	return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n"))
}
