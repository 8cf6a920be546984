package discord

import (
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
)

func TestAGameTypeIsNamedAsOnThePages(t *testing.T) {
	got := describeGame(&protocol.Entry{Name: "Gulch Club", Variant: "Team Pro", Engine: 1})
	if !strings.HasSuffix(got, Quote("Team Pro (CTF)")) {
		t.Errorf("got %q", got)
	}
}
