package namerules_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/servers/namerules"
)

func TestAWordListAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	for _, text := range []string{
		"toad\nbull frog\nnewt\n", "# mine\r\n\r\n  TOAD \r\n\r\nBull  Frog\r\nNewt", "toad\rbull\u00a0frog\rnewt\r",
		"toad, bull frog, newt,", "\"toad\";\"bull frog\";\n\"newt\";;\n", "toad\tbull frog\tnewt",
	} {
		list, err := namerules.ParseList(text)
		got := strings.ToLower(strings.Join(list.Words, "|"))
		if err != nil || got != "toad|bull frog|newt" || list.Warning() != "" {
			t.Errorf("%q gave %q, %q, %v", text, got, list.Warning(), err)
		}
	}
}

func TestEntriesThatCannotBeRulesAreNamed(t *testing.T) {
	list, err := namerules.ParseList("toad\n🐸\nx**\ncrapaud géant\n")
	if err != nil || !slices.Equal(list.Words, []string{"toad"}) ||
		!strings.Contains(list.Warning(), `skipped "🐸", "x**", "crapaud géant"`) {
		t.Errorf("got %+v, %q, %v", list, list.Warning(), err)
	}
	for text, want := range map[string]string{
		"": "no entry", "# toad\n": "no entry", "t\x00o\x00": "not text", strings.Repeat("toad\n", 1<<18): "over 1 MB",
	} {
		if _, err := namerules.ParseList(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q gave %v, want %q", text, err, want)
		}
	}
}
