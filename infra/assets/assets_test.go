package assets_test

import (
	"crypto/x509"
	"debug/buildinfo"
	"debug/elf"
	"encoding/pem"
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
	check(t, folder.Build(t.Context(), assets.ForAWS("test"), []routes.Function{routes.Publish}, false))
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

func TestTheImageHasWhatItsDockerfileCopiesAndRootsToTrustAWS(t *testing.T) {
	folder := assets.Folder(t.TempDir())
	check(t, folder.Build(t.Context(), assets.Placeholders, nil, true))
	dockerfile, err := os.ReadFile(filepath.Join(folder.Image(), "Dockerfile"))
	check(t, err)
	for line := range strings.Lines(string(dockerfile)) {
		words := append(strings.Fields(line), "")
		switch words[0] {
		case "COPY":
			if file, err := os.Stat(filepath.Join(folder.Image(), words[1])); err != nil || file.Mode()&0o004 == 0 {
				t.Errorf("the task's user can't read %s: %v", words[1], err)
			}
		case "RUN":
			t.Errorf("building on another architecture would need emulation: %s", line)
		}
	}
	roots, err := os.ReadFile(filepath.Join(folder.Image(), "ca-certificates.crt"))
	check(t, err)
	for block, rest := pem.Decode(roots); block != nil; block, rest = pem.Decode(rest) {
		if root, err := x509.ParseCertificate(block.Bytes); err == nil && root.Subject.CommonName == "Amazon Root CA 1" {
			return
		}
	}
	t.Error("Amazon's root is not among the roots")
}
