// Dist builds the release archives, the master's container images and their checksums: make dist.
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

// programs are the main packages in a release.
var programs = []string{"./cli/opence-master", "./prober/cmd/prober"}

func main() {
	var r release
	flag.StringVar(&r.version, "version", "dev", "the version in the archives' names")
	flag.StringVar(&r.ldflags, "ldflags", "", "the linker's flags")
	flag.StringVar(&r.out, "out", "dist", "the folder to write to")
	flag.Parse()
	if err := r.write(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

type release struct {
	out, version, ldflags string
	sums                  bytes.Buffer
}

type platform struct{ os, arch string }

// goCommand returns the go command, set up to build for p.
func (p platform) goCommand(args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch), os.Stderr
	return cmd
}

// write writes the files of each platform, given as GOOS/GOARCH.
func (r *release) write(platforms []string) error {
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	for _, name := range platforms {
		goos, goarch, _ := strings.Cut(name, "/")
		if err := r.writePlatform(platform{goos, goarch}); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), r.sums.Bytes(), 0o644)
}

// writePlatform writes an archive of one folder, and for Linux an image too.
func (r *release) writePlatform(p platform) error {
	stage, err := os.MkdirTemp("", "dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	folder := fmt.Sprintf("opence-master-%s-%s-%s", r.version, p.os, p.arch)
	root := filepath.Join(stage, folder)
	if err := r.fill(root, p); err != nil {
		return err
	}
	suffix, pack := ".tar.gz", packTar
	if p.os == "windows" {
		suffix, pack = ".zip", packZip
	}
	err = r.save(folder+suffix, func(w io.Writer) error { return pack(w, os.DirFS(stage)) })
	if err != nil || p.os != "linux" {
		return err
	}
	return r.save(folder+".image.tar", func(w io.Writer) error { return writeImage(w, root, p.arch, r.version) })
}

// fill puts the binaries, the manual with its examples, and the licence notices in a folder.
func (r *release) fill(root string, p platform) error {
	if err := os.CopyFS(filepath.Join(root, "docs"), os.DirFS("docs")); err != nil {
		return err
	}
	for _, page := range []string{"README.md", "CHANGELOG.md"} {
		text, err := os.ReadFile(page)
		if err := errors.Join(err, os.WriteFile(filepath.Join(root, page), text, 0o644)); err != nil {
			return err
		}
	}
	build := append([]string{"build", "-trimpath", "-ldflags", r.ldflags, "-o", root}, programs...)
	if err := p.goCommand(build...).Run(); err != nil {
		return err
	}
	text, err := notices(p)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(root, noticesFile), text, 0o644)
}

// save writes one file of the release, and notes its checksum.
func (r *release) save(name string, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.out, name), content.Bytes(), 0o644); err != nil {
		return err
	}
	fmt.Fprintf(&r.sums, "%x  %s\n", sha256.Sum256(content.Bytes()), name)
	fmt.Println(filepath.Join(r.out, name))
	return nil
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
