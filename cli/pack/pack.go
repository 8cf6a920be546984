// Package pack puts a whole master in one ZIP file: its key, settings, secrets and registry.
// That file is what moves a master, and is also serve's daily backup.
package pack

import (
	"archive/zip"
	"compress/flate"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/safefile"
	"github.com/opence-serverless/master/shared/store"
)

// format names the layout of the files in a pack.
const format = "opence-master-pack-1"

// The files in a pack.
const (
	manifestFile = "pack.json"
	registryFile = "registry.json" // a full export
	keyFile      = "master.key"
	secretsDir   = "secrets"
	acmeDir      = "acme"

	SettingsFile = "master.toml"
	// OldSettingsFile is the owner's own file, with its comments, where SettingsFile had to be written anew.
	OldSettingsFile = "master.toml.old"
	CertificateFile = "tls.crt"
	TLSKeyFile      = "tls.key"
)

// folderFiles are the files that are restored beside master.toml.
var folderFiles = []string{OldSettingsFile, CertificateFile, TLSKeyFile, SettingsFile}

// Manifest says whose a pack is, and how much it holds.
type Manifest struct {
	Format     string         `json:"format"`
	Master     protocol.KeyID `json:"master"`
	Time       int64          `json:"time"`
	Publishers int            `json:"publishers"`
	Damaged    int            `json:"damaged,omitempty"` // the items that were left out
}

// Contents is all of a master but its registry.
type Contents struct {
	Key     protocol.SecretKey
	Secrets map[config.Name]string
	Files   map[string][]byte // SettingsFile, and the others of folderFiles that it has
	ACME    map[string][]byte // the files of the ACME folder
}

// Save writes a pack, and checks it as a restore would before it takes path's place.
// It holds one page of the registry at a time.
func Save(ctx context.Context, path string, contents Contents, db store.Store, now time.Time) (Manifest, error) {
	manifest := Manifest{Format: format, Master: contents.Key.Public().ID(), Time: now.Unix()}
	err := safefile.Replace(path, func(file *os.File) error {
		archive := zip.NewWriter(file)
		if err := errors.Join(write(ctx, archive, &manifest, contents, db), archive.Close()); err != nil {
			return err
		}
		written, err := Open(file.Name())
		if err != nil {
			return err
		}
		_, _, err = written.Read(filepath.Dir(path))
		return errors.Join(err, written.Close())
	})
	return manifest, err
}

func write(ctx context.Context, archive *zip.Writer, manifest *Manifest, contents Contents, db store.Store) error {
	create := func(name string) (io.Writer, error) {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Unix(manifest.Time, 0)}
		header.SetMode(0o600)
		return archive.CreateHeader(header)
	}
	w, err := create(registryFile)
	if err != nil {
		return err
	}
	summary, err := backup.Full(ctx, w, db, manifest.Master, time.Unix(manifest.Time, 0))
	if err != nil {
		return err
	}
	manifest.Publishers, manifest.Damaged = summary.Publishers, len(summary.Damaged)

	files := map[string][]byte{keyFile: []byte(contents.Key.KeyFile())}
	maps.Copy(files, contents.Files)
	for name, secret := range contents.Secrets {
		files[path.Join(secretsDir, string(name))] = []byte(secret)
	}
	for name, content := range contents.ACME {
		files[path.Join(acmeDir, name)] = content
	}
	files[manifestFile], err = json.Marshal(manifest)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, err := create(name)
		if err != nil {
			return err
		}
		if _, err := w.Write(files[name]); err != nil {
			return err
		}
	}
	return nil
}

// Reader is an open pack.
type Reader struct {
	Manifest
	archive  *zip.ReadCloser
	unpacked *os.File // the registry, once Read has been called
}

// Open opens a pack, and reads only its manifest.
func Open(path string) (*Reader, error) {
	archive, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return nil, errors.New(`the file is cut off, or is not from "opence-master pack" or a daily backup ` +
			`(an export is read by "opence-master import")`)
	}
	if err != nil {
		return nil, err
	}
	r := &Reader{archive: archive}
	text, err := readSmall(archive, manifestFile)
	if err != nil || json.Unmarshal(text, &r.Manifest) != nil {
		return nil, errors.Join(errors.New("the file is a ZIP file, but has no readable "+manifestFile), r.Close())
	}
	if r.Format != format {
		return nil, errors.Join(fmt.Errorf("the file's format is %q, and this version reads %q: upgrade it",
			protocol.Sanitize(r.Format, 64), format), r.Close())
	}
	return r, nil
}

// Close closes the pack, and deletes what Read has unpacked.
func (r *Reader) Close() error {
	err := r.archive.Close()
	if r.unpacked != nil {
		err = errors.Join(err, r.unpacked.Close(), os.Remove(r.unpacked.Name()))
	}
	return err
}

// Read checks the whole pack, and returns what it holds. The registry is unpacked in tempDir, and lasts until Close.
func (r *Reader) Read(tempDir string) (contents Contents, registry *backup.Contents, err error) {
	r.unpacked, err = os.CreateTemp(tempDir, safefile.TempPattern) // mode 0600
	if err != nil {
		return contents, nil, err
	}
	contents, err = r.contents()
	if err == nil {
		registry, err = r.registry()
	}
	if _, corrupt := errors.AsType[flate.CorruptInputError](err); corrupt || errors.Is(err, zip.ErrChecksum) ||
		errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the file is damaged, so copy it again: %w", err)
	}
	return contents, registry, err
}

func (r *Reader) registry() (*backup.Contents, error) {
	packed, err := r.archive.Open(registryFile)
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	if _, err := io.Copy(r.unpacked, io.LimitReader(packed, backup.MaxBytes+1)); err != nil {
		return nil, err
	}
	registry, err := backup.Read(r.unpacked)
	if err == nil && registry.Master() != r.Master {
		return nil, errors.New("the file's " + registryFile + " is another master's")
	}
	return registry, err
}

func (r *Reader) contents() (Contents, error) {
	c := Contents{Secrets: map[config.Name]string{}, Files: map[string][]byte{}}
	text, err := readSmall(r.archive, keyFile)
	if err != nil {
		return c, err
	}
	c.Key, err = protocol.ParseKeyFile(string(text))
	if err != nil || c.Key.Public().ID() != r.Master {
		return c, errors.New("the file's " + keyFile + " is not the key of the master that it holds")
	}
	for _, name := range folderFiles {
		content, err := readSmall(r.archive, name)
		if err == nil {
			c.Files[name] = content
		} else if name == SettingsFile || !errors.Is(err, fs.ErrNotExist) {
			return c, err
		}
	}
	secrets, err := ReadFolder(r.archive, secretsDir)
	if err != nil {
		return c, err
	}
	for name, secret := range secrets {
		c.Secrets[config.Name(name)] = string(secret)
	}
	c.ACME, err = ReadFolder(r.archive, acmeDir)
	return c, err
}
