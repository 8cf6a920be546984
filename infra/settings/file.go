package settings

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/routes"
)

// File is a settings file that has been checked.
type File struct {
	Stack
	Master *config.Settings
	// Environ is the [master] table, as MASTER_NAME=value.
	Environ []string
}

// Error is a bad field.
type Error struct{ Field, Problem string }

func (e *Error) Error() string { return e.Field + " " + e.Problem }

// Load reads the settings file at path.
func Load(path string) (*File, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := Parse(string(content))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Parse reads a settings file's text, and reports every bad field at once.
func Parse(content string) (*File, error) {
	if strings.ContainsRune(content, 0) {
		return nil, errors.New("it looks like UTF-16: save it as UTF-8")
	}
	tables := struct {
		Stack  Stack
		Master map[string]settingValue
	}{Stack: defaults()}
	read, err := toml.Decode(content, &tables)
	if err != nil {
		return nil, err
	}
	var errs []error
	seen := map[string]bool{}
	for _, key := range read.Keys() { // the decoder ignores case, so it would silently drop one of two spellings
		field := strings.ToLower(key.String())
		if seen[field] {
			errs = append(errs, &Error{Field: field, Problem: "is given twice"})
		}
		seen[field] = true
		if field == "master" && read.Type(key...) != "Hash" {
			errs = append(errs, &Error{Field: field, Problem: "must be a table: [master]"})
		}
	}
	for _, key := range read.Undecoded() {
		problem := "is not a setting"
		if len(key) == 1 {
			problem = "is outside the file's two tables, [stack] and [master]"
		}
		errs = append(errs, &Error{Field: key.String(), Problem: problem})
	}
	file := &File{Stack: tables.Stack}
	file.normalize()
	file.Master, file.Environ, err = readMaster(tables.Master)
	if err := errors.Join(append(errs, file.check(), err)...); err != nil {
		return nil, err
	}
	return file, nil
}

// Functions returns the rows of the route table that have a path, or a job that these settings turn on.
func (f *File) Functions() (rows []routes.Function) {
	for _, row := range routes.All() {
		if len(row.Paths) > 0 || row.Scheduled(f.Master) {
			rows = append(rows, row)
		}
	}
	return rows
}

// HasProberTask reports whether the prober runs on Fargate.
func (f *File) HasProberTask() bool { return f.ProberTask && f.Master.Probe }

// Template returns a settings file that explains every field, and sets none.
func Template() string {
	var b strings.Builder
	comment(&b, "The settings of a master on AWS. Each field is shown with its default: "+
		"remove the # before one to change it, and run make deploy. Secrets are never kept here.")
	b.WriteString("\n[stack]\n")
	for field, value := range reflect.ValueOf(defaults()).Fields() {
		entry(&b, field.Tag.Get("help"), field.Tag.Get("toml"), fmt.Sprintf("%#v", value))
	}
	b.WriteString("\n[master]\n")
	for _, s := range config.All() {
		if !s.Secret && !s.Local {
			entry(&b, s.Help, strings.ToLower(string(s.Name)), fmt.Sprintf("%q", s.Default))
		}
	}
	return b.String()
}

func entry(b *strings.Builder, help, key, value string) {
	b.WriteString("\n")
	comment(b, help)
	fmt.Fprintf(b, "#%s = %s\n", key, value)
}

func comment(b *strings.Builder, sentences string) {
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

func isStackField(key string) bool {
	return slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[Stack]()), func(f reflect.StructField) bool {
		return f.Tag.Get("toml") == key
	})
}
