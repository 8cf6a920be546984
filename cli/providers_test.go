package cli

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

// kong would find a missing provider only when somebody ran the command.
func TestEveryParameterOfEveryCommandHasAProvider(t *testing.T) {
	provided := map[reflect.Type]bool{}
	for _, provider := range new(env).providers(t.Context()) {
		provided[reflect.TypeOf(provider).Out(0)] = true
	}
	for _, command := range newParser(new(commands)).Model.Leaves(true) {
		own := map[reflect.Type]bool{}
		for method := range command.Target.Type().Methods() {
			if strings.HasPrefix(method.Name, "Provide") {
				own[method.Type.Out(0)] = true
			}
		}
		for parameter := range command.Target.Addr().MethodByName("Run").Type().Ins() {
			if !provided[parameter] && !own[parameter] {
				t.Errorf("%s takes a %s, which nothing provides", command.Path(), parameter)
			}
		}
	}
}

func TestSettingsAreReadOnlyByACommandThatNeedsThemAndHasGoodArguments(t *testing.T) {
	t.Chdir(t.TempDir())
	for command, want := range map[string]struct {
		code   int
		begins string
	}{
		"version":                  {0, "opence-master "},
		"settings":                 {0, "MASTER_"},
		"list-publishers":          {2, "opence-master: MASTER_LIST_RATE"},
		"quota p_x 0":              {2, "opence-master: a quota must be"},
		"approve a_x --quota 1001": {2, "opence-master: a quota must be"},
		"end-session":              {2, "opence-master: give either"},
		"login --url ftp://x":      {2, "opence-master: --url must be"},
		"export --out .":           {2, "opence-master: . is not a regular file"},
		"secret remove nothing":    {2, "opence-master: the name must be"},
		"set-page terms absent":    {1, "opence-master: open absent"},
		"import absent":            {1, "opence-master: nothing was imported"},
	} {
		var out strings.Builder
		code := Main(t.Context(), strings.Fields(command), []string{"MASTER_LIST_RATE=many"}, nil, &out, &out)
		if code != want.code || !strings.HasPrefix(out.String(), want.begins) {
			t.Errorf("%s exited %d with %q, want %+v", command, code, out.String(), want)
		}
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("the commands left %v", left)
	}
}
