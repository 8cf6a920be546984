// Package image builds container images without Docker. An image has no base: it holds
// static programs, and the CA roots that they need for HTTPS.
package image

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// UserID is the user, and the group, that an image runs as.
const UserID = 65532

// User is that user and group, as an image's configuration names them.
var User = fmt.Sprintf("%d:%d", UserID, UserID)

// RootsPath is where Go looks for CA roots on Linux.
const RootsPath = "/etc/ssl/certs/ca-certificates.crt"

// Spec describes an image for Linux. Its paths are absolute.
type Spec struct {
	// Arch is a GOARCH, such as "arm64".
	Arch string
	// Programs and Files map a path to its content. Root owns them, and anyone may read them.
	Programs, Files map[string][]byte
	// Writable are empty folders that belong to the image's user.
	Writable []string
	// Config has the entry point, ports and so on. Build sets its User.
	Config v1.Config
}

// Build returns the image. It holds no timestamp, so the same Spec gives the same digest.
// To save it for "docker load", use tarball.Write; to push it, remote.Write.
func Build(spec Spec) (v1.Image, error) {
	archive, err := spec.archive()
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	spec.Config.User = User
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: spec.Arch, Config: spec.Config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

type entry struct {
	tar.Header
	content []byte
}

// archive returns the image's one layer.
func (s Spec) archive() ([]byte, error) {
	entries := map[string]entry{RootsPath: {tar.Header{Mode: 0o644}, roots()}}
	for name, content := range s.Files {
		entries[name] = entry{tar.Header{Mode: 0o644}, content}
	}
	for name, content := range s.Programs {
		entries[name] = entry{tar.Header{Mode: 0o755}, content}
	}
	for _, name := range s.Writable {
		entries[name] = entry{Header: tar.Header{Typeflag: tar.TypeDir, Mode: 0o700, Uid: UserID, Gid: UserID}}
	}
	for _, name := range slices.Collect(maps.Keys(entries)) {
		if !path.IsAbs(name) {
			return nil, fmt.Errorf("the path %q in an image must begin with /", name)
		}
		for parent := path.Dir(name); parent != "/"; parent = path.Dir(parent) {
			if _, exists := entries[parent]; !exists {
				entries[parent] = entry{Header: tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}}
			}
		}
	}

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		e.Name, e.Size = strings.TrimPrefix(name, "/"), int64(len(e.content))
		if err := w.WriteHeader(&e.Header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}

func roots() (file []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil { // a PEM file can't express a constraint, so skip those roots
			file = append(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return file
}
