package config

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Error is a bad setting. It never holds the value, which may be a secret.
type Error struct {
	Setting Name
	Problem string
}

func (e *Error) Error() string { return e.Setting.Variable() + " " + e.Problem }

// Setting describes one setting.
type Setting struct {
	Name      Name
	Default   string
	Help      string
	Secret    bool // never a flag, and never shown
	Local     bool // of one machine, so not for the stack
	Clearable bool // empty means none, not the default
	field     reflect.StructField
}

// All describes every setting, in the order of the struct.
func All() []Setting { return describe(reflect.TypeFor[Settings](), nil) }

// Lookup describes one setting.
func Lookup(name Name) (Setting, bool) {
	all := All()
	at := slices.IndexFunc(all, func(s Setting) bool { return s.Name == name })
	if at < 0 {
		return Setting{}, false
	}
	return all[at], true
}

func describe(group reflect.Type, index []int) (all []Setting) {
	for field := range group.Fields() {
		field.Index = slices.Concat(index, field.Index)
		if name, tagged := field.Tag.Lookup("env"); tagged {
			is := field.Tag.Get("is")
			all = append(all, Setting{
				Name: Name(name), Default: field.Tag.Get("default"), Help: field.Tag.Get("help"),
				Secret: is == "secret", Local: is == "local", Clearable: is == "clearable", field: field,
			})
		} else if field.IsExported() {
			all = append(all, describe(field.Type, field.Index)...)
		}
	}
	return all
}

// ParseEnviron returns the MASTER_ variables among NAME=value pairs, of which later ones win.
func ParseEnviron(environ []string) map[Name]string {
	values := map[Name]string{}
	for _, pair := range environ {
		variable, value, _ := strings.Cut(pair, "=")
		if name, ours := strings.CutPrefix(variable, Prefix); ours {
			values[Name(name)] = strings.TrimSpace(value)
		}
	}
	return values
}

// Load reads settings from NAME=value pairs, of which later ones win. It also
// returns the MASTER_ variables that it doesn't know. Each error is an *Error.
func Load(environ []string) (settings *Settings, unknown []string, err error) {
	values := ParseEnviron(environ)
	settings = &Settings{given: maps.Clone(values)}
	var errs []error
	for _, setting := range All() {
		value, given := values[setting.Name]
		delete(values, setting.Name)
		if value == "" && (!given || !setting.Clearable) {
			value = setting.Default
		}
		if value == "" {
			continue
		}
		field := reflect.ValueOf(settings).Elem().FieldByIndex(setting.field.Index)
		if err := parse(field, setting.field.Tag, value); err != nil {
			errs = append(errs, &Error{setting.Name, err.Error()})
		}
	}
	if len(errs) == 0 {
		errs = append(errs, settings.applyDomain(), settings.check())
	}
	if err := errors.Join(errs...); err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		unknown = append(unknown, name.Variable())
	}
	return settings, unknown, nil
}

// Given returns a setting's text as it was given, or "".
func (s *Settings) Given(name Name) string { return s.given[name] }
