package tomlfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/opence-serverless/master/shared/config"
)

// DefaultPath is the settings file of a master on one machine, unless another is named.
const DefaultPath = "master.toml"

// pathVariable names the file. It is not a setting itself.
const pathVariable config.Name = "CONFIG"

// File is the settings file of a master on one machine.
type File struct {
	Path   string
	Exists bool
	Text   string
	Values Values // as they are written
}

// NamedPath returns the path that --config or else MASTER_CONFIG gives, or "".
func NamedPath(flag string, environ []string) string {
	return cmp.Or(flag, config.ParseEnviron(environ)[pathVariable])
}

// Read reads the file at named. If that is "", it reads master.toml, which may be absent.
func Read(named string) (File, error) {
	path := cmp.Or(named, DefaultPath)
	text, err := os.ReadFile(path)
	if named == "" && errors.Is(err, os.ErrNotExist) {
		return File{Path: path}, nil
	}
	if err != nil {
		return File{}, fmt.Errorf("reading the settings file: %w", err)
	}
	return Parse(path, string(text))
}

// Parse reads a file's text, and reports every bad key at once. Load checks the values.
func Parse(path, text string) (File, error) {
	var tables struct{ Master Table }
	file := File{Path: path, Exists: true, Text: text}
	errs, err := Decode(text, &tables, "the file's one table, [master]")
	if err == nil {
		file.Values, err = tables.Master.Values(whyNotOnOneMachine)
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func whyNotOnOneMachine(name config.Name, value string) string {
	setting, known := config.Lookup(name)
	switch {
	case !known:
		return `is not a setting: "opence-master settings" lists them`
	case name == config.Key && config.LooksLikeKey(value):
		return "must be the path of the key's file, and never the key itself"
	case name != config.Key && setting.Secret:
		return fmt.Sprintf(`is a secret, which this file must not hold: store it with "opence-master secret set %s"`, name)
	}
	return ""
}

// Dir returns the folder that the file's paths are relative to.
func (f File) Dir() string { return filepath.Dir(f.Path) }

// Load returns the file's settings with overrides in their place, and the names in overrides that are no settings.
func (f File) Load(overrides Values) (*config.Settings, []string, error) {
	fromFile := f.Values.InFolder(f.Dir())
	settings, unknown, err := config.Load(Merge(fromFile, overrides).Environ())
	if err != nil {
		maps.DeleteFunc(fromFile, func(name config.Name, _ string) bool { return overrides[name] != "" })
		err = fromFile.WithFieldNames(err)
		if _, inFile := errors.AsType[*Error](err); inFile {
			err = fmt.Errorf("%s: %w", f.Path, err)
		}
		return nil, nil, err
	}
	settings.SetDir(f.Dir())
	return settings, unknown, nil
}

// Variables returns the MASTER_ variables that override a file. An empty one doesn't, unless empty means none.
func Variables(environ []string) Values {
	values := config.ParseEnviron(environ)
	maps.DeleteFunc(values, func(name config.Name, value string) bool {
		setting, known := config.Lookup(name)
		return name == pathVariable || known && value == "" && !setting.Clearable
	})
	return values
}

// Merge returns all the values in one. Later ones win.
func Merge(layers ...Values) Values {
	merged := Values{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// Storable returns the values that a file may hold: no secret, and no unknown name.
func (v Values) Storable() Values {
	storable := Merge(v)
	maps.DeleteFunc(storable, func(name config.Name, value string) bool { return whyNotOnOneMachine(name, value) != "" })
	return storable
}

// InFolder returns the values with dir before each relative path.
func (v Values) InFolder(dir string) Values {
	resolved := Merge(v)
	for name, value := range v {
		if config.IsPath(name, value) && !filepath.IsAbs(value) {
			resolved[name] = filepath.Join(dir, value)
		}
	}
	return resolved
}

// Template returns a master.toml that explains every setting, and sets those in values.
func Template(values Values) (string, error) {
	var b strings.Builder
	WriteComment(&b, "The settings of this master. A line that begins with # shows a default: remove the # to change it, "+
		"and restart serve. Paths are relative to this file. Secrets are never kept here: see opence-master secret set.")
	b.WriteString("\n[master]\n")
	for _, s := range config.All() {
		key := strings.ToLower(string(s.Name))
		value, given := values[s.Name]
		switch {
		case given:
			line, err := toml.Marshal(map[string]string{key: value})
			if err != nil {
				return "", err
			}
			b.WriteString("\n")
			WriteComment(&b, s.Help)
			b.Write(line)
		case !s.Secret:
			WriteDefault(&b, s.Help, key, fmt.Sprintf("%q", s.Default))
		}
	}
	return b.String(), nil
}
