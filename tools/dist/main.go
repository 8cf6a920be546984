// Dist builds the release archives and their checksums: make dist.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	version := flag.String("version", "dev", "the version in the archives' names")
	ldflags := flag.String("ldflags", "", "the linker's flags")
	out := flag.String("out", "dist", "the folder to write to")
	flag.Parse()
	if err := release(*out, *version, *ldflags, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

// release writes an archive for each platform, given as GOOS/GOARCH.
func release(out, version, ldflags string, platforms []string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, platform := range platforms {
		goos, goarch, _ := strings.Cut(platform, "/")
		name, archive, err := build(fmt.Sprintf("opence-master-%s-%s-%s", version, goos, goarch), goos, goarch, ldflags)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums.Bytes(), 0o644)
}

// build returns an archive of one folder, which holds the binaries and the manual.
func build(folder, goos, goarch, ldflags string) (name string, archive []byte, err error) {
	stage, err := os.MkdirTemp("", "dist-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(stage)
	root := filepath.Join(stage, folder)
	if err := os.CopyFS(filepath.Join(root, "docs"), os.DirFS("docs")); err != nil {
		return "", nil, err
	}
	for _, page := range []string{"README.md", "CHANGELOG.md"} {
		text, err := os.ReadFile(page)
		if err := errors.Join(err, os.WriteFile(filepath.Join(root, page), text, 0o644)); err != nil {
			return "", nil, err
		}
	}
	compiler := exec.Command("go", "build", "-trimpath", "-ldflags", ldflags, "-o", root,
		"./cli/opence-master", "./prober/cmd/prober")
	compiler.Env, compiler.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	if err := compiler.Run(); err != nil {
		return "", nil, err
	}

	name, pack := folder+".tar.gz", packTar
	if goos == "windows" {
		name, pack = folder+".zip", packZip
	}
	var packed bytes.Buffer
	err = pack(&packed, os.DirFS(stage))
	return name, packed.Bytes(), err
}

func packTar(w io.Writer, files fs.FS) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	return errors.Join(archive.AddFS(files), archive.Close(), compressed.Close())
}

func packZip(w io.Writer, files fs.FS) error {
	archive := zip.NewWriter(w)
	return errors.Join(archive.AddFS(files), archive.Close())
}
