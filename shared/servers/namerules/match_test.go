package namerules_test

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/servers/namerules"
)

// Every name in these tests was made up by a language model.

func blocking(words ...string) *namerules.Set {
	return namerules.NewSet(namerules.List{Words: words}.Rules(namerules.Rule{}))
}

func TestARuleSeesThroughDisguisesButGoesByWholeWords(t *testing.T) {
	for words, c := range map[string]struct{ hidden, spared []string }{
		"toad": {
			hidden: []string{
				"toad", "TOAD", "t.o.a.d", "T04D", "t o a d", "T 0 4 D", "to ad", "to@d", "7oad",
				"[TOAD] CTF", "Big Toad!", "t_o-a*d",
				"Toad's place", "t'o'a'd", "Toad99", "24toad", "x_T0AD_x", "toadstool toad", "t?oad", "t.t.o.a.d", "+oad",
			},
			spared: []string{
				"", "Toadstool Valley", "Go to Admin", "T04DST00L", "toads", "Bigtoad",
				"photo ad", "toa", "t.o.a.s.t", "24/7 oad",
			},
		},
		"Night Owls": {
			hidden: []string{"nightowls", "N1GHT 0W1S", "the night-owls #2", "n!ght ow|$"},
			spared: []string{"Night", "Owls Night", "Midnight Owls", "Night of Owls"},
		},
		"sit":  {hidden: []string{"$!t", "51T", "5 1 t"}, spared: []string{"517", "Bob's it", "Top 5 it"}},
		"1488": {hidden: []string{"CTF 14.88"}, spared: []string{"21488", "labb"}},
		"to@d": {hidden: []string{"toad", "to@d"}, spared: []string{"tod"}},
	} {
		set := blocking(words)
		for _, text := range c.hidden {
			if set.Match(text, "p_a") == nil {
				t.Errorf("%q spares %q", words, text)
			}
		}
		for _, text := range c.spared {
			if set.Match(text, "p_a") != nil {
				t.Errorf("%q hides %q", words, text)
			}
		}
	}
}

func TestReservedWordsAreOnlyTheirPublishersWhoStillObeysOtherRules(t *testing.T) {
	set := namerules.NewSet([]namerules.Rule{{Words: "Night Owls", ReservedFor: "p_owls"}, {Words: "toad"}})
	if set.Match("Night Owls #1", "p_owls") != nil || set.Match("Night Owls #1", "p_other") == nil {
		t.Error("the reservation holds for the wrong publisher")
	}
	if rule := set.Match("Night Owls toad", "p_owls"); rule == nil || rule.Words != "toad" {
		t.Errorf("got %+v", rule)
	}
}

func readLines(t *testing.T, name string) []string {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")[1:] // the first says where they are from
}

func TestOrdinaryRudeWordsTouchNoInnocentName(t *testing.T) {
	set, names := blocking(readLines(t, "rude.txt")...), readLines(t, "innocent.txt")
	if len(names) < 300 || len(set.Rules) < 60 {
		t.Fatalf("%d names, %d rules", len(names), len(set.Rules))
	}
	for _, name := range names {
		if rule := set.Match(name, "p_a"); rule != nil {
			t.Errorf("%q hides %q", rule.Words, name)
		}
	}
}

func TestEveryRudeWordIsFoundInRandomDisguises(t *testing.T) {
	words, names, random := readLines(t, "rude.txt"), readLines(t, "innocent.txt"), rand.New(rand.NewPCG(1, 2))
	set, digits := blocking(words...), strings.NewReplacer("o", "0", "i", "1", "e", "3", "a", "4", "s", "5", "t", "7")
	for range 5000 {
		letters := strings.Split(words[random.IntN(len(words))], "")
		kept := random.IntN(len(letters)) // with no letter left, it would be a number
		for i := range letters {
			if i != kept && random.IntN(2) == 0 {
				letters[i] = digits.Replace(letters[i])
			}
			if random.IntN(2) == 0 {
				letters[i] = strings.ToUpper(letters[i])
			}
		}
		between := []string{"", "", " ", ".", "-", "_", "*", "  "}[random.IntN(8)]
		if text := names[random.IntN(len(names))] + " " + strings.Join(letters, between) + " CTF"; set.Match(text, "p_a") == nil {
			t.Errorf("%q is spared", text)
		}
	}
}

func TestNamesAreTheSameThroughDisguisesButNotAcrossNumbers(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"Toad Hall", "t.0.4.d HA11!", true}, {"!!!", "!!!", true},
		{"Toad Hall", "Toad Hall 2", false}, {"Owls #6", "Owls #9", false}, {"!!!", "???", false}, {"", "", false},
	} {
		if namerules.SameName(c.a, c.b) != c.same || namerules.SameName(c.b, c.a) != c.same {
			t.Errorf("%q and %q: want %t", c.a, c.b, c.same)
		}
	}
}
