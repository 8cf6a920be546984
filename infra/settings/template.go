package settings

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/config"
)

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
