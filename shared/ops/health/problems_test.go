package health

import (
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
)

func TestEachProblemsAdviceFitsAMessageAndADamagedFilesNamesRestore(t *testing.T) {
	for _, p := range Problems {
		text := p.Err.Error() + ": " + p.Fix
		if len(text) > protocol.MaxMessage || p.Cause == DiskError && !strings.Contains(text, "restore") {
			t.Errorf("%s says %q", p.Cause, text)
		}
	}
}
