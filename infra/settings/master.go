package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/config"
)

// settingValue is a value in the [master] table, as its variable would hold it.
type settingValue string

// UnmarshalTOML takes a string, a number, a boolean or a list of them.
func (t *settingValue) UnmarshalTOML(value any) error {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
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
	*t = settingValue(strings.Join(texts, ","))
	return nil
}

// maxEnviron is what remains of the 4 KB of a function's environment, and of an
// SSM parameter, beside the variables that the stack adds.
const maxEnviron = 3400

// readMaster checks the [master] table, and returns it also as sorted variables.
func readMaster(table map[string]settingValue) (*config.Settings, []string, error) {
	values := map[config.Name]string{}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(table)) {
		name := config.Name(strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(key, "-", "_")), config.Prefix))
		problem := whyNotAllowed(name, string(table[key]))
		if _, twice := values[name]; twice {
			problem = "is given twice"
		}
		values[name] = string(table[key])
		if problem != "" {
			errs = append(errs, &Error{Field: "master." + key, Problem: problem})
		}
	}
	if len(errs) > 0 {
		return nil, nil, errors.Join(errs...)
	}
	master, _, err := config.Load(environ(values))
	if err != nil {
		return nil, nil, withFieldNames(err)
	}
	if _, given := values["PEERS"]; given { // it may name a file, which AWS won't have
		lines := make([]string, len(master.Peering.Peers))
		for i, peer := range master.Peering.Peers {
			lines[i] = peer.String()
		}
		values["PEERS"] = strings.Join(lines, ",")
	}
	variables := environ(values)
	if size := len(fmt.Sprintf("%+q", variables)); size > maxEnviron {
		longest := slices.MaxFunc(slices.Collect(maps.Keys(values)), func(a, b config.Name) int {
			return len(values[a]) - len(values[b])
		})
		return nil, nil, &Error{Field: field(longest), Problem: fmt.Sprintf(
			"is the longest of settings that take %d bytes, where Lambda has room for %d", size, maxEnviron)}
	}
	return master, variables, nil
}

// whyNotAllowed says why a setting can't be in the file, or returns "".
func whyNotAllowed(name config.Name, value string) string {
	all := config.All()
	at := slices.IndexFunc(all, func(s config.Setting) bool { return s.Name == name })
	switch {
	case at < 0 && isStackField(strings.ToLower(string(name))):
		return "belongs under [stack]"
	case at < 0:
		return `is not a setting: "opence-master settings" lists them`
	case name == config.Key:
		return "is a secret, which this file must not hold: make deploy takes it from the file NAME.key"
	case all[at].Secret:
		return fmt.Sprintf(`is a secret, which this file must not hold: `+
			`store it with "opence-master --stack NAME secret set %s"`, name)
	case all[at].Local:
		return "does not apply on AWS, or is set by the deployment"
	case strings.Contains(value, "{{") || strings.Contains(value, "{Token["):
		return "must not hold {{ or {Token[, which CloudFormation and the CDK would read as their own"
	}
	return ""
}

func environ(values map[config.Name]string) (variables []string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		variables = append(variables, name.Variable()+"="+values[name])
	}
	return variables
}

func field(name config.Name) string { return "master." + strings.ToLower(string(name)) }

// withFieldNames makes config's errors name fields instead of variables.
func withFieldNames(err error) error {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		var errs []error
		for _, inner := range joined.Unwrap() {
			errs = append(errs, withFieldNames(inner))
		}
		return errors.Join(errs...)
	}
	if bad, ok := errors.AsType[*config.Error](err); ok {
		return &Error{Field: field(bad.Setting), Problem: bad.Problem}
	}
	return err
}
