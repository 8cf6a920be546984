package assets_test

import (
	"debug/buildinfo"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/shared/routes"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPublishIsAStaticARMBinaryUnder13MB(t *testing.T) {
	folder := assets.Folder(t.TempDir())
	_, err := folder.Build(t.Context(), assets.ForAWS("test"), []routes.Function{routes.Publish}, false)
	check(t, err)
	path := filepath.Join(folder.Function(routes.Publish), "bootstrap")
	file, err := os.Stat(path)
	check(t, err)
	t.Logf("it has %d bytes", file.Size())
	if file.Size() >= 13e6 {
		t.Error("that is 13 MB or more")
	}
	binary, err := elf.Open(path)
	check(t, err)
	defer binary.Close()
	if binary.Machine != elf.EM_AARCH64 || binary.Section(".interp") != nil {
		t.Errorf("it is for %v, or needs a dynamic linker", binary.Machine)
	}
	built, err := buildinfo.ReadFile(path)
	check(t, err)
	if built.Path != assets.Main(routes.Publish) {
		t.Errorf("it is %s", built.Path)
	}
}

func TestEveryRowHasItsOwnMainAndNoneLinksSQLite(t *testing.T) {
	args := []string{"list", "-f", "{{.Name}} {{.Deps}}"}
	for _, row := range routes.All() {
		args = append(args, assets.Main(row))
	}
	output, err := exec.CommandContext(t.Context(), "go", args...).Output()
	check(t, err)
	lines := strings.Split(string(output), "\n")
	for i, row := range routes.All() {
		if !strings.HasPrefix(lines[i], "main ") || !strings.Contains(lines[i], "/functions/"+row.Name+" ") ||
			strings.Contains(lines[i], "sqlite") {
			t.Errorf("%s: %s", row.Name, lines[i])
		}
	}
}
