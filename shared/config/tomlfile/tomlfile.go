// Package tomlfile reads and writes the [master] table, which master.toml and the stack's settings file both have.
// It is apart from config, so that no Lambda function links a TOML parser.
package tomlfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/opence-serverless/master/shared/config"
)

// Error is a bad field.
type Error struct{ Field, Problem string }

func (e *Error) Error() string { return e.Field + " " + e.Problem }

// Decode reads a file's text into tables, a pointer to a struct with a field for each table.
// It returns the keys that are unknown or given twice as badKeys, and any other fault as err.
// tableNames ends the sentence "KEY is outside ...".
func Decode(content string, tables any, tableNames string) (badKeys []error, err error) {
	if strings.ContainsRune(content, 0) {
		return nil, errors.New("it looks like UTF-16: save it as UTF-8")
	}
	read, err := toml.Decode(content, tables)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, key := range read.Keys() { // the decoder ignores case, so it would silently drop one of two spellings
		field := strings.ToLower(key.String())
		if seen[field] {
			badKeys = append(badKeys, &Error{Field: field, Problem: "is given twice"})
		}
		seen[field] = true
		if field == "master" && read.Type(key...) != "Hash" {
			badKeys = append(badKeys, &Error{Field: field, Problem: "must be a table: [master]"})
		}
	}
	for _, key := range read.Undecoded() {
		problem := "is not a setting"
		if len(key) == 1 {
			problem = "is outside " + tableNames
		}
		badKeys = append(badKeys, &Error{Field: key.String(), Problem: problem})
	}
	return badKeys, nil
}

// Table is the [master] table, with its keys as they were typed.
type Table map[string]value

// value is a value in the table, as its variable would hold it.
type value string

// UnmarshalTOML takes a string, a number, a boolean or a list of them.
func (v *value) UnmarshalTOML(decoded any) error {
	items, isList := decoded.([]any)
	if !isList {
		items = []any{decoded}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		switch item.(type) {
		case string, int64, float64, bool:
			texts[i] = strings.TrimSpace(strings.ReplaceAll(fmt.Sprint(item), "\r\n", "\n"))
		default:
			return errors.New("must be text, a number, true, false or a list of those")
		}
	}
	*v = value(strings.Join(texts, ","))
	return nil
}

// Values returns the table by the settings' names. whyNotAllowed says why a setting can't be in this file, or returns "".
func (t Table) Values(whyNotAllowed func(name config.Name, value string) string) (Values, error) {
	values := Values{}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(t)) {
		name := config.ParseName(key)
		problem := whyNotAllowed(name, string(t[key]))
		if _, twice := values[name]; twice {
			problem = "is given twice"
		}
		values[name] = string(t[key])
		if problem != "" {
			errs = append(errs, &Error{Field: "master." + key, Problem: problem})
		}
	}
	return values, errors.Join(errs...)
}

// Values holds the text of each setting that is given.
type Values map[config.Name]string

// Environ returns the values as sorted MASTER_NAME=value pairs.
func (v Values) Environ() (variables []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		variables = append(variables, name.Variable()+"="+v[name])
	}
	return variables
}

// Field returns a setting's name in a file, with its table.
func Field(name config.Name) string { return "master." + strings.ToLower(string(name)) }

// WithFieldNames makes config's errors name fields instead of variables, for the settings that v holds.
func (v Values) WithFieldNames(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, inner := range joined.Unwrap() {
			errs = append(errs, v.WithFieldNames(inner))
		}
		return errors.Join(errs...)
	}
	if bad, ok := errors.AsType[*config.Error](err); ok {
		if _, given := v[bad.Setting]; given {
			return &Error{Field: Field(bad.Setting), Problem: bad.Problem}
		}
	}
	return err
}

// WriteDefault writes a field's help, and the field with its default, as comments.
func WriteDefault(b *strings.Builder, help, key, value string) {
	b.WriteString("\n")
	WriteComment(b, help)
	fmt.Fprintf(b, "#%s = %s\n", key, value)
}

// WriteComment writes sentences as a comment, in lines of up to 80 columns.
func WriteComment(b *strings.Builder, sentences string) {
	line := "#"
	for word := range strings.FieldsSeq(sentences) {
		if len(line)+len(word) >= 80 {
			b.WriteString(line + "\n")
			line = "#"
		}
		line += " " + word
	}
	b.WriteString(line + "\n")
}
