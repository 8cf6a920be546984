package infra

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// testdata/data-stack-1.json is the resources and the outputs of the data stack, as the first release
// synthesised them with default settings. Never edit it. An export can't change while the service imports it.
func TestAnUpgradeFromTheFirstReleaseChangesNothingInTheRegistrysStack(t *testing.T) {
	read := func(path string) struct{ Resources, Outputs any } {
		text, err := os.ReadFile(path)
		must(err)
		return decode[struct{ Resources, Outputs any }](text)
	}
	released := read("testdata/data-stack-1.json")
	current := read(filepath.Join(standard.folder, "opence-main-data.template.json"))
	if diff := cmp.Diff(released, current); diff != "" || released.Resources == nil {
		t.Errorf("an upgrade would change the registry (-released +now):\n%s", diff)
	}
}
