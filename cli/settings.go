package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/safefile"
)

// sources are where a command's settings come from. Later fields override earlier ones.
type sources struct {
	file      *tomlfile.File // nil until it is read
	variables tomlfile.Values
	flags     tomlfile.Values
}

func (s sources) overrides() tomlfile.Values { return tomlfile.Merge(s.variables, s.flags) }

// loadLocal returns the settings of a master on this machine, and the variables that are no settings.
// While serve runs, they are the settings that it runs with, so that a command agrees with it.
func (e *env) loadLocal() (*config.Settings, []string, error) {
	if e.sources.file == nil {
		file, err := tomlfile.Read(tomlfile.NamedPath(e.configFlag, e.environ))
		if err != nil {
			return nil, nil, usageError(err.Error())
		}
		e.sources.file = &file
	}
	e.sources.variables = tomlfile.Variables(e.environ)
	file := *e.sources.file
	settings, unknown, err := file.Load(e.sources.overrides())
	if err != nil || e.ownSettings {
		return settings, unknown, err
	}
	run, err := readLastRun(settings)
	if err != nil || !run.Running {
		return settings, unknown, err
	}

	if !maps.Equal(run.File, withoutLocation(file.Values)) {
		e.warnf("serve has not read the changes to %s, so they have no effect yet: restart it", file.Path)
	}
	location := tomlfile.Merge(file.Values)
	maps.DeleteFunc(location, func(name config.Name, _ string) bool { return !isLocation(name) })
	file.Values = tomlfile.Merge(run.File, location)
	variables := tomlfile.Variables(slices.Concat(run.Variables.Environ(), e.environ))
	return file.Load(tomlfile.Merge(variables, run.Flags, tomlfile.Values{config.Listen: run.Listen}))
}

// isLocation reports whether a setting says which master a command is about.
func isLocation(name config.Name) bool {
	return name == config.DB || name == config.Key || name == config.PublicKey
}

func withoutLocation(values tomlfile.Values) tomlfile.Values {
	rest := values.Storable()
	maps.DeleteFunc(rest, func(name config.Name, _ string) bool { return isLocation(name) })
	return rest
}

// lastRun is what serve was last started with. It is a file beside the database, and holds no secret.
type lastRun struct {
	Running   bool            `json:"running"` // still true after a crash
	Listen    string          `json:"listen"`  // with the port that it got
	File      tomlfile.Values `json:"file"`
	Variables tomlfile.Values `json:"variables"`
	Flags     tomlfile.Values `json:"flags"`
	Secrets   []config.Name   `json:"secrets"` // the names of those that its environment had
	// CrashAlarmAt is when serve last raised the alarm about a crash.
	CrashAlarmAt time.Time `json:"crash_alarm_at,omitzero"`
}

// crashAlarmEvery keeps a serve that crashes at every start from sending an alarm every few seconds.
const crashAlarmEvery = 15 * time.Minute

func lastRunPath(s *config.Settings) string { return s.BesideDB(".serve") }

// readLastRun returns the zero lastRun if serve has never run.
func readLastRun(s *config.Settings) (run lastRun, err error) {
	text, err := os.ReadFile(lastRunPath(s))
	if errors.Is(err, os.ErrNotExist) {
		return run, nil
	}
	if err != nil {
		return run, fmt.Errorf("run this as the user that serve runs as: %w", err)
	}
	if err := json.Unmarshal(text, &run); err != nil {
		return run, fmt.Errorf("%s is damaged: delete it, or restart serve: %w", lastRunPath(s), err)
	}
	return run, nil
}

func (run lastRun) write(s *config.Settings) error {
	return safefile.Replace(lastRunPath(s), func(file *os.File) error { return json.NewEncoder(file).Encode(run) })
}

// recordRun tells other commands what serve runs with, until stopped is called.
// It raises an alarm if the run before this one never called that.
func recordRun(s *config.Settings, from sources, log *slog.Logger) (stopped func() error, err error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	run := lastRun{
		Running: true, Listen: s.Listen, File: withoutLocation(from.file.Values),
		Variables: withoutLocation(from.variables).InFolder(dir), Flags: withoutLocation(from.flags).InFolder(dir),
	}
	for _, name := range secretNames() {
		if s.Given(name) != "" {
			run.Secrets = append(run.Secrets, name)
		}
	}
	before, _ := readLastRun(s) // one that is damaged tells nothing, and is replaced below
	run.CrashAlarmAt = before.CrashAlarmAt
	// A serve on another port may still be running. One whose port this serve has got is not.
	crashed := before.Running && before.Listen == run.Listen
	if crashed && time.Since(run.CrashAlarmAt).Abs() > crashAlarmEvery {
		run.CrashAlarmAt = time.Now()
		log.Error(routes.Crashed.Message)
	}
	return func() error {
		if newest, err := readLastRun(s); err != nil || newest.Listen != run.Listen {
			return err // another serve has started on this database since
		}
		run.Running = false
		return run.write(s)
	}, run.write(s)
}

// newSettingFlags returns a struct, for kong, with a flag for each setting that
// isn't secret. A flag's value would show in the list of processes.
func newSettingFlags() any {
	var fields []reflect.StructField
	for _, s := range config.All() {
		if s.Secret {
			continue
		}
		flag, placeholder := strings.ReplaceAll(strings.ToLower(string(s.Name)), "_", "-"), "VALUE"
		if s.Default != "" && len(s.Default) <= 16 {
			placeholder = s.Default
		}
		fields = append(fields, reflect.StructField{
			Name: string(s.Name), Type: reflect.TypeFor[*string](),
			Tag: reflect.StructTag(fmt.Sprintf(`name:%q help:%q placeholder:%q group:"Settings"`, flag, s.Help,
				placeholder)),
		})
	}
	return reflect.New(reflect.StructOf(fields)).Interface()
}

// flagValues returns the flags that were given, of a struct from newSettingFlags.
func flagValues(flags any) tomlfile.Values {
	values := tomlfile.Values{}
	for field, value := range reflect.ValueOf(flags).Elem().Fields() {
		if !value.IsNil() {
			values[config.Name(field.Name)] = value.Elem().String()
		}
	}
	return values
}
