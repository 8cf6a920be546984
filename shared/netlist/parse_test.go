package netlist

import (
	"strings"
	"testing"
)

func TestATargetReadsAsPeopleWriteItAndPrintsOneWay(t *testing.T) {
	for text, want := range map[string]string{
		"as13335":                 "AS13335",
		" 13335 ":                 "AS13335",
		"1.2.3.4":                 "1.2.3.4",
		"1.2.3.4/32":              "1.2.3.4",
		"1.2.3.77/24":             "1.2.3.0/24",
		"1.2.3.0 - 1.2.3.255":     "1.2.3.0/24",
		"1.2.3.1-1.2.3.2":         "1.2.3.1-1.2.3.2",
		"0.0.0.0-255.255.255.255": "0.0.0.0/0",
		"0.0.0.0/0":               "0.0.0.0/0",
	} {
		if got, err := ParseTarget(text); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"": "must be like", "AS0": "must be like", "AS4294967296": "must be like", "1.2.3": "must be like",
		"1.2.3.4/33": "must be like", "1.2.3.9-1.2.3.1": "must be like", "2001:db8::/32": "IPv6", "::1": "IPv6",
	} {
		if _, err := ParseTarget(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzParseTarget(f *testing.F) {
	for _, seed := range []string{"AS1", "1.2.3.4/7", "1.2.3.4-1.2.3.9", "::ffff:1.2.3.4"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		target, err := ParseTarget(text)
		if again, _ := ParseTarget(target.String()); err == nil && again != target {
			t.Errorf("%q reads as %v, and then as %v", text, target, again)
		}
	})
}

func FuzzParseSource(f *testing.F) {
	for _, seed := range []string{
		"AS1 # x\r\n", "1.2.3.0/24\n::1\n", "1.0.0.0\t1.0.0.255\t13335\tUS\tNAME\n", "<html>", "\ufeff\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, form := range []Form{Systems, Table, Ranges} {
			p, err := form.parse(strings.NewReader(text))
			if (err == nil) != (len(p.entries) > 0) {
				t.Errorf("%s: %d entries, and %v", form, len(p.entries), err)
			}
			for _, e := range p.entries {
				if e.First > e.Last || (e.system == 0) != (form == Ranges) {
					t.Errorf("%s: got %v", form, e)
				}
			}
		}
	})
}
