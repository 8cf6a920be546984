package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// MaxBytes bounds a file.
const MaxBytes = 512 << 20

// ErrTooLarge is the error of a file over MaxBytes.
var ErrTooLarge = fmt.Errorf("the file is over %d MiB, the most that import reads", MaxBytes>>20)

var errNotUTF8 = errors.New("the file is not UTF-8 text: unpack it, or save it as UTF-8 " +
	"(PowerShell's > writes UTF-16: use export --out)")

// Read checks all of a file. It keeps only where each entry is, so source must stay open for the import.
func Read(source io.ReaderAt) (*Contents, error) {
	r := newReader(source)
	if err := r.read(); err != nil {
		return nil, err
	}
	return r.Contents, nil
}

// span is where one entry is in the file.
type span struct {
	offset int64
	length int32
}

func (c *Contents) text(at span) ([]byte, error) {
	text := make([]byte, at.length)
	if n, err := c.source.ReadAt(text, at.offset); n < len(text) {
		return nil, fmt.Errorf("reading the file again: %w", err)
	}
	return text, nil
}

// entryAt reads an entry again.
func entryAt[T any](c *Contents, at span) (entry T, err error) {
	text, err := c.text(at)
	if err != nil {
		return entry, err
	}
	return decodeJSON[T](text)
}

func decodeJSON[T any](text []byte) (value T, err error) {
	err = json.Unmarshal(text, &value)
	return value, err
}

// reader is the one pass that checks a file, an entry at a time.
type reader struct {
	*checker
	decoder *json.Decoder
	start   int64 // of the JSON, after any byte order mark
	format  string
	// bad is the first fault in an entry. It waits for the end, since a wrong format would explain it.
	bad error
}

func newReader(source io.ReaderAt) *reader {
	const byteOrderMark = "\ufeff"
	r := &reader{checker: newChecker(source)}
	text := bufio.NewReaderSize(io.NewSectionReader(source, 0, MaxBytes), 64<<10)
	if first, _ := text.Peek(len(byteOrderMark)); string(first) == byteOrderMark {
		skipped, _ := text.Discard(len(byteOrderMark))
		r.start = int64(skipped)
	}
	r.decoder = json.NewDecoder(text)
	return r
}

func (r *reader) offset() int64 { return r.start + r.decoder.InputOffset() }

func (r *reader) read() error {
	if n, _ := r.source.ReadAt(make([]byte, 1), MaxBytes); n > 0 {
		return ErrTooLarge
	}
	opening, err := r.decoder.Token()
	if errors.Is(err, io.EOF) {
		return errors.New("the file is empty")
	}
	if opening == json.Delim('{') {
		err = r.members(r.field)
	}
	switch {
	case err != nil:
		return r.explain(err)
	case r.format == "":
		return fmt.Errorf("the file is JSON, but is not a master's export: its format is not %q", Format)
	case r.format != Format:
		return fmt.Errorf("the file's format is %q, and this master reads %q", protocol.Sanitize(r.format, 64), Format)
	}
	end := r.offset()
	if _, err := r.decoder.Token(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("the export ends at line %d, and more text follows it", r.lineAt(end))
	}
	return cmp.Or(r.bad, r.finish())
}

// explain names the cause of an error that ended the reading.
func (r *reader) explain(err error) error {
	_, badSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the file is cut off at line %d: copy or export it again", r.lineAt(MaxBytes))
	case !badSyntax:
		return err
	}
	// The decoder's own offset doesn't count what it read as tokens, so the broken value is scanned again.
	at := r.offset()
	rest, _ := io.ReadAll(r.decoder.Buffered()) // it is in memory
	value := bytes.TrimLeft(rest, ",: \t\r\n")
	if syntax, found := errors.AsType[*json.SyntaxError](json.Unmarshal(value, new(json.RawMessage))); found {
		if !utf8.Valid(value[:syntax.Offset]) {
			return errNotUTF8
		}
		at += int64(len(rest)-len(value)) + syntax.Offset - 1
	}
	return fmt.Errorf("the file is not JSON: line %d: %w", r.lineAt(at), err)
}

func (r *reader) lineAt(offset int64) int {
	line, chunk, text := 1, make([]byte, 64<<10), io.NewSectionReader(r.source, 0, offset)
	for {
		n, err := text.Read(chunk)
		line += bytes.Count(chunk[:n], []byte("\n"))
		if err != nil {
			return line
		}
	}
}

// field reads one of the file's own fields.
func (r *reader) field(name string) error {
	name = strings.ToLower(name)
	switch name {
	case "format":
		return value(r, name, func(format string, _ span) error { r.format = format; return nil })
	case "master":
		return value(r, name, func(id protocol.KeyID, _ span) error { r.master = id; return nil })
	case "time":
		return value(r, name, func(unix int64, _ span) error { r.time = unix; return checkTimes(unix) })
	case "publishers":
		return array(r, name, decodeJSON, r.addPublisher)
	case "applications":
		return array(r, name, decodeJSON, r.addApplication)
	case "registry":
		if opened, err := r.open('{', name); !opened {
			return err
		}
		r.full = true
		return r.members(func(name string) error {
			kind, err := copiedKind(name)
			r.bad = cmp.Or(r.bad, err)
			return array(r, "registry", func(text []byte) (checkedItem, error) { return checkItem(kind, text) }, r.addItem)
		})
	}
	return r.decoder.Decode(new(json.RawMessage))
}

// open reads the beginning of an object or an array, and reports false for null.
func (r *reader) open(want json.Delim, path string) (bool, error) {
	token, err := r.decoder.Token()
	if err == nil && token != nil && token != want {
		err = fmt.Errorf("line %d: %s must begin with %s", r.lineAt(r.offset()), path, want)
	}
	return token == want, err
}

// members reads the rest of an object. member reads each value.
func (r *reader) members(member func(name string) error) error {
	for r.decoder.More() {
		token, err := r.decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		if err := member(name); err != nil {
			return err
		}
	}
	_, err := r.decoder.Token()
	return err
}

// array reads an array's entries, and gives them to add in order. It decodes many at a time,
// on all cores, while it finds the next ones.
func array[T any](r *reader, path string, decode func([]byte) (T, error), add func(T, span) error) error {
	const entriesAtOnce, bytesAtOnce = 1000, 2 << 20
	if opened, err := r.open('[', path); !opened {
		return err
	}
	var decoding sync.WaitGroup
	defer decoding.Wait()
	for r.decoder.More() {
		var texts []valueText
		for start := r.offset(); r.decoder.More() && len(texts) < entriesAtOnce && r.offset()-start < bytesAtOnce; {
			text, err := r.next()
			if err != nil {
				return err
			}
			texts = append(texts, text)
		}
		decoding.Wait()
		decoding.Go(func() { decodeEach(r, path, texts, decode, add) })
	}
	_, err := r.decoder.Token()
	return err
}

// value reads one value, and gives it to add. It returns only an error that ends the reading.
func value[T any](r *reader, path string, add func(T, span) error) error {
	text, err := r.next()
	if err == nil {
		decodeEach(r, path, []valueText{text}, decodeJSON, add)
	}
	return err
}

// valueText is a value that has not been decoded yet.
type valueText struct {
	span
	raw json.RawMessage
}

func (r *reader) next() (text valueText, _ error) {
	if err := r.decoder.Decode(&text.raw); err != nil {
		return text, err
	}
	if !utf8.Valid(text.raw) {
		return text, errNotUTF8
	}
	text.span = span{offset: r.offset() - int64(len(text.raw)), length: int32(len(text.raw))}
	return text, nil
}

// decodeEach gives each value to add, and keeps the first fault in r.bad.
func decodeEach[T any](r *reader, path string, texts []valueText, decode func([]byte) (T, error), add func(T, span) error) {
	values, errs := make([]T, len(texts)), make([]error, len(texts))
	store.InParallel(len(texts), func(i int) { values[i], errs[i] = decode(texts[i].raw) })
	for i, err := range errs {
		if err == nil {
			err = add(values[i], texts[i].span)
		} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && r.bad == nil {
			err = fmt.Errorf("line %d: %s may not be %s", r.lineAt(texts[i].offset+wrong.Offset),
				strings.TrimSuffix(path+"."+wrong.Field, "."), protocol.Sanitize(wrong.Value, 40))
		}
		r.bad = cmp.Or(r.bad, err)
	}
}
