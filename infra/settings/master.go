package settings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
)

// maxEnviron is what remains of the 4 KB of a function's environment, and of an
// SSM parameter, beside the variables that the stack adds.
const maxEnviron = 3400

// readMaster checks the [master] table, and returns it also as sorted variables.
func readMaster(table tomlfile.Table) (*config.Settings, []string, error) {
	values, err := table.Values(whyNotAllowed)
	if err != nil {
		return nil, nil, err
	}
	master, _, err := config.Load(values.Environ())
	if err != nil {
		return nil, nil, values.WithFieldNames(err)
	}
	if _, given := values[config.Peers]; given { // it may name a file, which AWS won't have
		values[config.Peers] = master.Peering.InlinePeers()
	}
	variables := values.Environ()
	if size := len(fmt.Sprintf("%+q", variables)); size > maxEnviron {
		longest := slices.MaxFunc(slices.Collect(maps.Keys(values)), func(a, b config.Name) int {
			return len(values[a]) - len(values[b])
		})
		return nil, nil, &Error{Field: tomlfile.Field(longest), Problem: fmt.Sprintf(
			"is too long: the settings take %d bytes in all, and Lambda has room for %d", size, maxEnviron)}
	}
	return master, variables, nil
}

// whyNotAllowed says why a setting can't be in the file, or returns "".
func whyNotAllowed(name config.Name, value string) string {
	setting, known := config.Lookup(name)
	switch {
	case (!known || setting.Local) && isStackField(strings.ToLower(string(name))):
		return "belongs under [stack]"
	case !known:
		return `is not a setting: "opence-master settings" lists them`
	case name == config.Key:
		return "is a secret, which this file must not hold: make deploy takes it from the file NAME.key"
	case setting.Secret:
		return fmt.Sprintf(`is a secret, which this file must not hold: `+
			`store it with "opence-master --stack NAME secret set %s"`, name)
	case setting.Local:
		return "does not apply on AWS, or is set by the deployment"
	case strings.Contains(value, "{{") || strings.Contains(value, "{Token["):
		return "must not hold {{ or {Token[, which CloudFormation and the CDK would read as their own"
	}
	return ""
}
