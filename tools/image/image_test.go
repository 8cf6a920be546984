package image_test

import (
	"archive/tar"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/opence-serverless/master/tools/image"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t *testing.T, program string) v1.Image {
	t.Helper()
	built, err := image.Build(image.Spec{
		Arch: "arm64", Programs: map[string][]byte{"/bin/app": []byte(program)}, Files: map[string][]byte{"/NOTICES": {}},
		Writable: []string{"/data"}, Config: v1.Config{Entrypoint: []string{"/bin/app"}},
	})
	check(t, err)
	return built
}

func TestAnImageIsValidAndItsUserCanWriteOnlyItsOwnFolders(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "image.tar")
	check(t, tarball.WriteToFile(saved, name.MustParseReference("app:1"), build(t, "one")))
	built, err := tarball.ImageFromPath(saved, nil)
	check(t, err)
	check(t, validate.Image(built))
	config, err := built.ConfigFile()
	check(t, err)
	got := fmt.Sprintf("%s %s %s", config.Platform(), config.Config.User, config.Config.Entrypoint)
	if got != "linux/arm64 65532:65532 [/bin/app]" {
		t.Errorf("its platform, user and entry point are %s", got)
	}

	var listing, roots []string
	files := mutate.Extract(built)
	defer files.Close()
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		listing = append(listing, fmt.Sprint(header.FileInfo().Mode(), header.Uid, " ", header.Name))
		content, err := io.ReadAll(archive)
		check(t, err)
		for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
			root, err := x509.ParseCertificate(block.Bytes)
			check(t, err)
			roots = append(roots, root.Subject.CommonName)
		}
	}
	want := []string{
		"-rw-r--r-- 0 NOTICES", "drwxr-xr-x 0 bin", "-rwxr-xr-x 0 bin/app", "drwx------ 65532 data", "drwxr-xr-x 0 etc",
		"drwxr-xr-x 0 etc/ssl", "drwxr-xr-x 0 etc/ssl/certs", "-rw-r--r-- 0 etc/ssl/certs/ca-certificates.crt",
	}
	if !slices.Equal(listing, want) {
		t.Errorf("it holds:\n%s", strings.Join(listing, "\n"))
	}
	if !slices.Contains(roots, "Amazon Root CA 1") {
		t.Errorf("Amazon's is not among its %d roots", len(roots))
	}
}

func TestTheDigestChangesOnlyWithTheContent(t *testing.T) {
	digest := func(program string) v1.Hash {
		hash, err := build(t, program).Digest()
		check(t, err)
		return hash
	}
	if first := digest("one"); first != digest("one") || first == digest("two") {
		t.Error("the same content got another digest, or other content the same one")
	}
}

func TestARelativePathIsRefused(t *testing.T) {
	if _, err := image.Build(image.Spec{Writable: []string{"data"}}); err == nil {
		t.Error("it was built")
	}
}
