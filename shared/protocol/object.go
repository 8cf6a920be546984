package protocol

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"unicode/utf8"
)

// object reads a JSON object's fields by their exact names, which
// encoding/json's structs don't do. It keeps the first error.
type object struct {
	fields map[string]json.RawMessage
	err    error
}

func parseObject(body []byte) *object {
	var o object
	if json.Unmarshal(body, &o.fields) != nil || o.fields == nil {
		return &object{err: Refuse(CodeSchema, "the body must be one JSON object")}
	}
	return &o
}

func (o *object) refuse(name, format string, args ...any) {
	if o.err == nil {
		o.err = BadField(name, format, args...)
	}
}

// has reports whether the field is present. A null one is not.
func (o *object) has(name string) bool {
	raw, present := o.fields[name]
	return present && !bytes.Equal(raw, []byte("null"))
}

func (o *object) require(name string) {
	if !o.has(name) {
		o.refuse(name, "is required")
	}
}

func (o *object) text(name string) (value string) {
	// The body has been checked already, so a string with no escapes needs no second decoding.
	raw := o.fields[name]
	if bytes.HasPrefix(raw, []byte(`"`)) && !bytes.ContainsRune(raw, '\\') && utf8.Valid(raw) {
		return string(raw[1 : len(raw)-1])
	}
	if o.has(name) && json.Unmarshal(o.fields[name], &value) != nil {
		o.refuse(name, "must be a string")
	}
	return value
}

func (o *object) boolean(name string) (value bool) {
	if o.has(name) && json.Unmarshal(o.fields[name], &value) != nil {
		o.refuse(name, "must be true or false")
	}
	return value
}

// integer reads a whole number in any of JSON's spellings, such as 2302.0.
func (o *object) integer(name string, least, most int64) int64 {
	if !o.has(name) {
		return 0
	}
	value, err := strconv.ParseFloat(string(o.fields[name]), 64)
	if err != nil || value != math.Trunc(value) || value < float64(least) || value > float64(most) {
		o.refuse(name, "must be a whole number from %d to %d", least, most)
		return 0
	}
	return int64(value)
}

// contradicts reports whether the field is present, and is not want.
func contradicts[T comparable](o *object, name string, want T) bool {
	var got T
	return o.has(name) && (json.Unmarshal(o.fields[name], &got) != nil || got != want)
}
