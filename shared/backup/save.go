package backup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/opence-serverless/master/shared/safefile"
)

// Save has export write beside path, and then renames the file, so that a failure leaves no partial backup.
// Only its owner may read it. It replaces only a file that is empty, or an export that the new one supersedes.
func Save(path string, export func(io.Writer) (Summary, error)) (Summary, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	var summary Summary
	err := safefile.Replace(path, func(file *os.File) (err error) {
		summary, err = export(file)
		if err != nil {
			return err
		}
		return summary.checkReplaces(path)
	})
	return summary, err
}

// checkReplaces refuses to replace a file that holds something which the new export doesn't.
func (s Summary) checkReplaces(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() == 0 {
		return err
	}
	if why := s.whyNotReplace(file); why != "" {
		return fmt.Errorf("the file was left as it is, because %s: name another, or delete it yourself", why)
	}
	return nil
}

func (s Summary) whyNotReplace(file io.ReaderAt) string {
	old := newReader(file)
	_ = old.read() // an export that is cut off or damaged is judged by as much as can be read
	switch {
	case old.format != Format:
		return "it is not an export"
	case old.master != s.master:
		return "it is another master's export"
	case !s.full && (old.full || len(old.unsorted) > 0):
		return "it is a full export, and this one is public"
	}
	for _, damage := range s.Damaged {
		if old.mentions(damage.Key) {
			return fmt.Sprintf("importing it would repair the damaged %s %q", damage.Kind.Name, damage.Sort)
		}
	}
	// No publisher is ever deleted, so fewer means another database.
	if len(old.publishers) > s.Publishers {
		return fmt.Sprintf("it has %d publishers, and this database has %d (check MASTER_DB)", len(old.publishers), s.Publishers)
	}
	return ""
}
