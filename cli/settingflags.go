package cli

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/tomlfile"
)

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
