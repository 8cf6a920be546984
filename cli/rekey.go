package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
)

type rekeyCmd struct {
	File string `arg:"" type:"existingfile" help:"An export that was made under the old key."`
	Key  string `required:"" help:"The new master's key file." placeholder:"FILE"`
	Out  string `required:"" help:"The file to make. It is never overwritten." placeholder:"FILE"`
}

func (rekeyCmd) Help() string {
	return "Use this after the master's key was stolen. An export belongs to the key that it was made under, " +
		"so a master with a new key can import only this copy.\n\n" +
		examples("opence-master rekey old.json --key infra/main2.key --out new.json")
}

func (c *rekeyCmd) Run(out *output) error {
	if _, err := os.Lstat(c.Out); err == nil {
		return fmt.Errorf("%s exists: name another file", c.Out)
	}
	key, err := config.ReadKeyFile(c.Key)
	if err != nil {
		return err
	}
	source, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer source.Close()
	contents, err := backup.Read(source)
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	oldID, newID := contents.Master(), key.Public().ID()
	if oldID == newID {
		return fmt.Errorf("%s was made under the key in %s already", c.File, c.Key)
	}
	write := func(w io.Writer) (backup.Summary, error) { return backup.Summary{}, replaceID(w, source, oldID, newID) }
	if _, err := backup.Save(c.Out, write); err != nil {
		return fmt.Errorf("writing %s: %w", c.Out, err)
	}
	out.printf("wrote %s, in which the decisions of master %s are those of master %s", c.Out, oldID, newID)
	return nil
}

// replaceID copies an export, with newID for oldID. It works on the text, because stored items
// name the master too, in shapes that only their own packages know.
func replaceID(to io.Writer, from io.Reader, oldID, newID protocol.KeyID) error {
	reader, writer := bufio.NewReader(from), bufio.NewWriter(to)
	for {
		piece, readErr := reader.ReadString('"') // no id has a quote, so none is cut in two
		if _, err := writer.WriteString(strings.ReplaceAll(piece, string(oldID), string(newID))); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return writer.Flush()
		}
		if readErr != nil {
			return readErr
		}
	}
}
