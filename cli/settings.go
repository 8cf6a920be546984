package cli

import (
	"maps"
	"slices"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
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
	if err != nil || e.ignoreRunningServe {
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
	overrides := tomlfile.Merge(variables, run.Flags, tomlfile.Values{config.Listen: run.Listen})
	settings, unknown, err = file.Load(overrides)
	peers := tomlfile.Merge(file.Values, overrides)[config.Peers]
	if err != nil || !config.IsPath(config.Peers, peers) || settings.Peering.InlinePeers() == run.Peers {
		return settings, unknown, err
	}
	e.warnf("serve has not read the changes to %s, so they have no effect yet: restart it", peers)
	overrides[config.Peers] = run.Peers
	delete(file.Values, config.Peers) // which an empty override would leave in force
	return file.Load(overrides)
}

// isLocation reports whether a setting says which master a command is about.
func isLocation(name config.Name) bool {
	return name == config.DB || name == config.Key || name == config.PublicKey
}

// withoutLocation returns the values that may be written to a file, and so no secret, less those that name the master.
func withoutLocation(values tomlfile.Values) tomlfile.Values {
	rest := values.Storable()
	maps.DeleteFunc(rest, func(name config.Name, _ string) bool { return isLocation(name) })
	return rest
}
