package discord_test

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/protocol"
)

// The first test key of RFC 8032.
const (
	seedHex = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"
	keyHex  = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"
	keygen  = "wrote /home/dee/.local/share/halo/publisher.key\n" +
		"public key: ed25519:" + keyHex + "\nkey id: 21fe31dfa154a261\n"
	keyFile = "# OpenCE publisher key\n# keep it secret\n# public key: ed25519:" + keyHex + "\n" + seedHex + "\n"
)

func vectorKey(t *testing.T) protocol.SecretKey {
	key, err := protocol.ParseKeyFile(seedHex)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func wrap(text string, width int, between string) string {
	var lines []string
	for line := range slices.Chunk([]byte(text), width) {
		lines = append(lines, string(line))
	}
	return strings.Join(lines, between)
}

func TestTheFormTakesWhatPeoplePaste(t *testing.T) {
	key := vectorKey(t)
	keys := map[string]string{
		"all of keygen":        keygen,
		"with its command":     "$ halo --server --keygen\r\n" + strings.ReplaceAll(keygen, "\n", "\r\n"),
		"lines joined":         strings.ReplaceAll(keygen, "\n", ""),
		"a code block":         "```\n" + keygen + "```",
		"backticks":            "`ed25519:" + keyHex + "`",
		"capitals":             strings.ToUpper(keygen),
		"wrapped":              "public key: ed25519:" + wrap(keyHex, 30, "\n") + "\nkey id: 21fe31dfa154a261",
		"wrapped in a quote":   "> ed25519: " + wrap(keyHex, 40, "\n> "),
		"invisible characters": "\ufeffed25519:" + wrap(keyHex, 16, "\u200b"),
		"twice":                keygen + keygen,
		"bare":                 keyHex,
		"bare, with labels":    "key id: 21fe31dfa154a261 " + "key " + strings.ToUpper(wrap(keyHex, 32, "\n")),
	}
	inBase64 := func(proof string) string {
		signature, _ := hex.DecodeString(proof)
		return base64.StdEncoding.EncodeToString(signature)
	}
	proofs := map[string]func(nonce, proof string) string{
		"capitals":        func(_, p string) string { return strings.ToUpper(p) },
		"labelled":        func(_, p string) string { return "signature: `" + p + "`." },
		"wrapped in half": func(_, p string) string { return wrap(p, 64, "\n") },
		"with its command": func(n, p string) string {
			return "$ halo --server --sign " + n + "\n" + wrap(p, 80, "\r\n") + "\n$"
		},
		"after keygen":    func(_, p string) string { return keygen + p },
		"base64":          func(_, p string) string { return inBase64(p) },
		"base64, wrapped": func(_, p string) string { return "Proof ```" + wrap(inBase64(p), 76, "\n") + "```" },
	}
	try := func(name string, typed func(keyForm) map[string]string) {
		t.Run(name, func(t *testing.T) {
			g := newGuild(t)
			f := g.form(g.operator)
			g.wantText(g.operator.Submit(f.Answer, typed(f)).Message, "Your application is in")
			if a := g.applications()[0]; a.PublicKey != key.Public() || !a.Proven {
				t.Errorf("filed %+v", a)
			}
		})
	}
	for name, text := range keys {
		try("key "+name, func(f keyForm) map[string]string { return f.filled(key, "public_key", text) })
	}
	for name, paste := range proofs {
		try("proof "+name, func(f keyForm) map[string]string { return f.filled(key, "proof", paste(f.nonce, f.proof(key))) })
	}
	try("a note of ports, a commit and the public key", func(f keyForm) map[string]string {
		return f.filled(key, "note", "added "+strings.Repeat("2302 ", 20)+
			"on build 07ceb91d3c964073a0ee172f3daa62325af021a6 with "+keygen)
	})
}

func TestASeedIsNeverEchoedStoredOrLogged(t *testing.T) {
	key := vectorKey(t)
	for name, pairs := range map[string][]string{
		"bare":                    {"public_key", seedHex},
		"bare, with no proof":     {"public_key", seedHex, "proof", ""},
		"capitals, wrapped":       {"public_key", strings.ToUpper(wrap(seedHex, 20, "\n"))},
		"the whole key file":      {"public_key", keyFile},
		"the key file, joined":    {"public_key", strings.ReplaceAll(keyFile, "\n", "")},
		"beside the bare key":     {"public_key", keyHex + "\n" + seedHex},
		"given the prefix":        {"public_key", "ed25519:" + seedHex},
		"cut short":               {"public_key", seedHex[:60]},
		"as the proof":            {"proof", seedHex},
		"the key file as a proof": {"proof", keyFile},
		"the pair as a proof":     {"proof", seedHex + "\n" + keyHex},
		"cut to fit the name":     {"name", seedHex[:32]},
		"in the note":             {"note", "my key is " + seedHex},
		"behind another fault": {
			"name", strings.Repeat("n", 40), "public_key", seedHex, "proof", seedHex, "note", keyFile,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuild(t, "REQUIRE_PROOF=false", "LOG_LEVEL=debug")
			f := g.form(g.operator)
			refusal := g.refused("secret key", func() discordtest.Answer {
				return g.operator.Submit(f.Answer, f.filled(key, pairs...))
			})
			again := g.operator.Press(refusal.Message, "Edit the form")
			shown := strings.ToLower(string(refusal.Raw) + string(again.Raw) + g.Logged.String())
			if part := seedHex[:16]; strings.Contains(shown, part) || g.Holds(part) || g.Holds(strings.ToUpper(part)) {
				t.Errorf("the seed got out:\n%s", shown)
			}
		})
	}
}

func TestABareKeyWithoutItsProofIsTreatedAsASeed(t *testing.T) {
	g := newGuild(t, "REQUIRE_PROOF=false")
	f := g.form(g.operator)
	g.refused("secret key", func() discordtest.Answer {
		return g.operator.Submit(f.Answer, f.filled(vectorKey(t), "public_key", keyHex, "proof", ""))
	})
	if g.Holds(keyHex[:16]) {
		t.Error("64 unproven digits were stored")
	}
}

func TestARefusalNamesTheFieldAndOffersTheRestAgain(t *testing.T) {
	key, other := vectorKey(t), protocol.GenerateKey()
	for _, c := range []struct {
		input, text, want string
		kept              bool
	}{
		{"name", "ab", "**Display name** must be 3 to 32", true},
		{"name", "Клуб", "printable ASCII", true},
		{"public_key", "see the note", "**Public key** holds no key. Paste the line", true},
		{"public_key", "ed25519:" + keyHex[:63], "**Public key** must have exactly 64 hex digits", false},
		{"public_key", "ed25519:" + keyHex + "0", "**Public key** must have exactly 64 hex digits", false},
		{"public_key", "ed25519:" + strings.Repeat("0", 64), "**Public key** is mistyped", false},
		{"public_key", keygen + other.Public().String(), "**Public key** holds more than one key", false},
		{"proof", "soon", "**Proof** must be the 128 hex digits", true},
		{"proof", hex.EncodeToString(key.Sign([]byte("another nonce"))),
			"**Proof** is not this key's signature of the nonce: run halo", true},
		{"note", strings.Repeat("n", 501), "**Note** must be 500 characters at most", false},
	} {
		t.Run(c.want, func(t *testing.T) {
			g := newGuild(t)
			f := g.form(g.operator)
			good, typed := f.filled(key, "note", "Hello"), f.filled(key, "note", "Hello", c.input, c.text)
			refusal := g.refused(c.want, func() discordtest.Answer { return g.operator.Submit(f.Answer, typed) })
			again := g.operator.Press(refusal.Message, "Edit the form")
			if !c.kept {
				typed[c.input] = ""
			}
			for id, input := range again.Inputs() {
				if input.Value != typed[id] {
					t.Errorf("%s is offered as %q, want %q", id, input.Value, typed[id])
				}
			}
			g.wantText(g.operator.Submit(again, map[string]string{c.input: good[c.input]}).Message, "Your application is in")
		})
	}
}
