package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/opence-serverless/master/tools/image"
)

// notInTag matches what a version may hold and an image's tag may not, such as "+".
var notInTag = regexp.MustCompile(`[^\w.-]`)

// writeImage writes the master's image as "docker load" takes it. root is the folder of the archive.
func writeImage(w io.Writer, root, arch, version string) error {
	program, programErr := os.ReadFile(filepath.Join(root, "opence-master"))
	licences, licencesErr := os.ReadFile(filepath.Join(root, noticesFile))
	tag, tagErr := name.NewTag("opence-master:" + notInTag.ReplaceAllString(version, "_"))
	if err := errors.Join(programErr, licencesErr, tagErr); err != nil {
		return err
	}
	built, err := image.Build(image.Spec{
		Arch:     arch,
		Programs: map[string][]byte{"/usr/local/bin/opence-master": program},
		Files:    map[string][]byte{"/" + noticesFile: licences},
		Writable: []string{"/data", "/tmp"},
		Config: v1.Config{
			Entrypoint: []string{"/usr/local/bin/opence-master"}, Cmd: []string{"serve"},
			Env: []string{"PATH=/usr/local/bin"}, WorkingDir: "/data", Volumes: map[string]struct{}{"/data": {}},
		},
	})
	if err != nil {
		return err
	}
	return tarball.Write(tag, built, w)
}
