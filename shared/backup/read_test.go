package backup_test

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// plain has the format's own fields and none of ours, as another master would write it.
//
//go:embed testdata/plain.json
var plain string

// plainOf returns the file as m's export.
func plainOf(m *mastertest.Master) string {
	return strings.ReplaceAll(plain, "39f713d0a644253f", string(m.Key.ID()))
}

func TestAFileWithNoneOfOurFieldsComesInAndGoesOutTheSame(t *testing.T) {
	m := mastertest.New(t)
	text := strings.ReplaceAll(plainOf(m), "0123456789abcdef", "0000000000000000") // sorts first, whatever m's id
	if report := imported(m, text); len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "0000000000000000") {
		t.Errorf("the warnings are %q", report.Warnings)
	}
	for id, want := range map[protocol.KeyID]protocol.Code{
		"21fe31dfa154a261": "", "dac073e0123bdea5": protocol.CodeKeyRevoked,
		"41cea55b89103af6": protocol.CodePublisherPending,
	} {
		owner, err := m.Registry.Identify(t.Context(), id)
		m.Check(err)
		account, err := m.Registry.Account(t.Context(), owner)
		m.Check(err)
		m.Want(want, m.Registry.CheckAccount(account))
	}
	owner, err := m.Applications.Applicant(t.Context(), "80351110224678912")
	m.Check(err)
	shared, err := m.Registry.Share(t.Context(), 0)
	m.Check(err)
	if len(owner.Publishers) != 1 || len(shared) != 1 || shared[0].Updated != 1760500000 {
		t.Errorf("its owner has %v, and peers are told %+v", owner.Publishers, shared)
	}

	// Untyped, so that a field which File misnames or lacks shows.
	var in, out struct {
		Format, Master           string
		Time                     int64
		Publishers, Applications []map[string]any
	}
	m.Check(json.Unmarshal([]byte(text), &in))
	m.Check(json.Unmarshal([]byte(exported(m, backup.Full)), &out))
	delete(out.Publishers[0], "spoke")
	if diff := cmp.Diff(in, out); diff != "" {
		t.Error(diff)
	}
}

func TestAFileThatAnEditorSavedReadsLikeACleanOne(t *testing.T) {
	b := newFilledMaster(t)
	want, text := stored(b.Master), exported(b.Master, backup.Full)
	var tabs, oneLine bytes.Buffer
	b.Check(json.Indent(&tabs, []byte(text), "", "\t"))
	b.Check(json.Compact(&oneLine, []byte(text)))
	for name, saved := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"tabs":         "\n" + tabs.String() + "\n\n",
		"one line":     oneLine.String(),
	} {
		wipe(b.Master)
		imported(b.Master, saved)
		if diff := cmp.Diff(want, stored(b.Master)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestTextThatTheGameCannotShowIsTidiedOrCutWithAWarning(t *testing.T) {
	m := mastertest.New(t)
	report := imported(m, strings.NewReplacer("Gulch Club", "Gulch\u00a0Club’s", "Fake counts",
		strings.Repeat("x", 200)).Replace(plainOf(m)))
	p, err := m.Registry.Publisher(t.Context(), "p_kz3c5lb2xvq7mdpa")
	m.Check(err)
	if reason := registry.WordOf(p.Words, "0123456789abcdef").Reason; p.Name != "Gulch Club's" ||
		len(reason) != protocol.MaxMessage || !strings.Contains(report.Warnings[0], "1 reasons were cut") {
		t.Errorf("the name is %q, the reason %q, and the warnings %q", p.Name, reason, report.Warnings)
	}
}

func TestABadFileIsRefusedByCauseWithNothingWritten(t *testing.T) {
	m := mastertest.New(t)
	text := plainOf(m)
	with := func(old, replacement string) string { return strings.Replace(text, old, replacement, 1) }
	carrying := func(items string) string { return with(`"time"`, `"registry":{`+items+`},"time"`) }
	publisher := text[strings.Index(text, "    {"):strings.Index(text, "\n  ],")]
	for cause, bad := range map[string]string{
		"is empty":                   " \n",
		"cut off at line 8":          strings.Split(text, "Club")[0],
		"not UTF-8":                  "\xff\xfe{\x00}\x00",
		"save it as UTF-8":           with("ë", "\xeb"),
		"not JSON: line 1":           "<html>",
		"not a master's export":      `{"protocol":1,"publishers":[]}`,
		"its format is not":          `[1]`,
		`"opence-master-export-2"`:   with("export-1", "export-2"),
		"more text follows":          text + text,
		"export of master 39f713d0":  plain,
		"line 13: publishers.since":  with(`"since": 1760000000`, `"since": "2025-10"`),
		"not a time in Unix seconds": with(`"since": 1760000000`, `"since": 1760000000000`),
		"opinion's status":           with("suspended", "banned"),
		"name must be":               with("Gulch Club", "Клуб"),
		"is not its key's id":        with("dac073e0123bdea5", "dac073e0123bdea6"),
		"not a usable": with("d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a",
			"01"+strings.Repeat("0", 62)),
		"in the file twice":      with(publisher, publisher+","+publisher),
		"is also publisher":      with(publisher, publisher+","+strings.ReplaceAll(publisher, "p_kz", "p_ab")),
		"application 1 (a_mdpa":  with(`"pending"`, `"waiting"`),
		"discord_id":             with("80351110224678912", "zoe"),
		`the kind "future"`:      carrying(`"future":[]`),
		`the kind "session"`:     carrying(`"session":[]`),
		"newer version":          carrying(`"post":[{"key":"a","format":99,"value":1}]`),
		"linkaccount item 1 (7)": carrying(`"linkaccount":[{"key":"7","format":1,"value":{"discord_id":"7"}}]`),
		"not know such an item":  carrying(`"history":[{"key":"future/1","format":2,"bytes":"AA=="}]`),
		"not JSON: line 13":      with(`"since": 1760000000`, `"since": 17x`),
		"verdict must be": carrying(
			`"netlistpolicy":[{"key":"policy","format":1,"value":{"rules":[{"verdict":"x"}]}}]`),
		"is too large for its commit": with("Weekends", strings.Repeat("x", store.MaxItemBytes)),
	} {
		if _, err := tryImport(m, bad); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want the cause %q", err, cause)
		}
		if written := len(m.Memory.Items(store.Registry)) + len(m.Memory.Items(store.Live)); written != 0 {
			t.Fatalf("%s: %d items were written", cause, written)
		}
	}
}

func TestAFileCutAnywhereIsRefusedAsCutOff(t *testing.T) {
	whole := strings.TrimSpace(plain)
	for length := 1; length < len(whole); length++ {
		if _, err := backup.Read(strings.NewReader(whole[:length])); err == nil ||
			!strings.Contains(err.Error(), "cut off") {
			t.Fatalf("cut to %d bytes: %v", length, err)
		}
	}
}

// FuzzImport holds that whatever is imported can be exported, and imported again to no effect.
func FuzzImport(f *testing.F) {
	f.Add(plain)
	f.Add(strings.Replace(plain, `"time"`,
		`"registry":{"post":[{"key":"a","format":1,"bytes":"AA=="}],"applicant":[{"key":"1","value":{}}]},"time"`, 1))
	f.Fuzz(func(t *testing.T, text string) {
		m := mastertest.New(t)
		if _, err := tryImport(m, strings.ReplaceAll(text, "39f713d0a644253f", string(m.Key.ID()))); err != nil {
			if written := len(m.Memory.Items(store.Registry)); written != 0 {
				t.Fatalf("%v, and %d items were written", err, written)
			}
			return
		}
		if again := imported(m, exported(m, backup.Full)); again.Changed() != 0 {
			t.Errorf("importing its own export changed %+v", again)
		}
	})
}
