package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/config"
)

type rekeyCmd struct {
	File string `arg:"" type:"existingfile" help:"An export that was made under the old key."`
	Key  string `required:"" help:"The new master's key file." placeholder:"FILE"`
	Out  string `required:"" help:"The file to make. It is never overwritten." placeholder:"FILE"`
}

func (rekeyCmd) Help() string {
	return "A master imports only its own decisions. After a stolen key, this makes the old key's decisions the " +
		"new key's.\n\n" + examples("opence-master rekey old.json --key infra/main2.key --out new.json")
}

func (c *rekeyCmd) Run(out *output) error {
	if _, err := os.Lstat(c.Out); err == nil {
		return fmt.Errorf("%s exists: name another file", c.Out)
	}
	key, err := config.ReadKeyFile(c.Key)
	if err != nil {
		return err
	}
	text, err := c.read()
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	var old, rekeyed backup.File
	if err := json.Unmarshal(text, &old); err != nil {
		return err
	}
	if old.Master == key.Public().ID() {
		return fmt.Errorf("%s was made under the key in %s already", c.File, c.Key)
	}
	// Stored items name the master too, in shapes that only their own packages know.
	if err := json.Unmarshal(bytes.ReplaceAll(text, []byte(old.Master), []byte(key.Public().ID())), &rekeyed); err != nil {
		return err
	}
	write := func(w io.Writer) (backup.Summary, error) {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", " ")
		return backup.Summary{}, encoder.Encode(rekeyed)
	}
	if _, err := backup.Save(c.Out, write); err != nil {
		return fmt.Errorf("writing %s: %w", c.Out, err)
	}
	out.printf("wrote %s, in which the decisions of master %s are those of master %s", c.Out, old.Master, rekeyed.Master)
	return nil
}

// read returns the file's JSON, if it is a valid export.
func (c *rekeyCmd) read() ([]byte, error) {
	text, err := os.ReadFile(c.File)
	if err != nil {
		return nil, err
	}
	_, err = backup.Read(bytes.NewReader(text))
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}
