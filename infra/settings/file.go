package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/routes"
)

// File is a settings file that has been checked.
type File struct {
	Stack
	Master *config.Settings
	// Environ is the [master] table, as MASTER_NAME=value.
	Environ []string
	// RegionGiven is false if the file has no region. Region is then GlobalRegion, which is enough for make synth.
	RegionGiven bool
	// InstancesPerShare is not in the file: make deploy works it out from the account's room. See Reserved.
	InstancesPerShare int
}

// Error is a bad field.
type Error = tomlfile.Error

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
	tables := struct {
		Stack  Stack
		Master tomlfile.Table
	}{Stack: defaults()}
	errs, err := tomlfile.Decode(content, &tables, "the file's two tables, [stack] and [master]")
	if err != nil {
		return nil, err
	}
	file := &File{Stack: tables.Stack}
	file.normalize()
	file.RegionGiven, file.Region = file.Region != "", cmp.Or(file.Region, GlobalRegion)
	file.Master, file.Environ, err = readMaster(tables.Master)
	if err := errors.Join(append(errs, file.check(), err)...); err != nil {
		return nil, err
	}
	return file, nil
}

// Functions returns the rows of the route table that have a path, or a job that these settings turn on.
func (f *File) Functions() (rows []routes.Function) {
	for _, row := range routes.All() {
		if len(row.Paths) > 0 || row.ScheduledOnAWS(f.Master) {
			rows = append(rows, row)
		}
	}
	if f.DailyCap > 0 {
		rows = append(rows, routes.Ceiling)
	}
	return rows
}

// HasProberTask reports whether the prober runs on Fargate.
func (f *File) HasProberTask() bool { return f.ProberTask && f.Master.Probe }

// Template returns a settings file that explains every field, and sets none.
func Template() string {
	var b strings.Builder
	tomlfile.WriteComment(&b, "The settings of a master on AWS. Each field is shown with its default: "+
		"remove the # before one to change it, and run make deploy. Secrets are never kept here.")
	b.WriteString("\n[stack]\n")
	for field, value := range reflect.ValueOf(defaults()).Fields() {
		tomlfile.WriteDefault(&b, field.Tag.Get("help"), field.Tag.Get("toml"), fmt.Sprintf("%#v", value))
	}
	b.WriteString("\n[master]\n")
	for _, s := range config.All() {
		if !s.Secret && !s.Local {
			tomlfile.WriteDefault(&b, s.Help, strings.ToLower(string(s.Name)), fmt.Sprintf("%q", s.Default))
		}
	}
	return b.String()
}

func isStackField(key string) bool {
	return slices.ContainsFunc(reflect.VisibleFields(reflect.TypeFor[Stack]()), func(f reflect.StructField) bool {
		return f.Tag.Get("toml") == key
	})
}
