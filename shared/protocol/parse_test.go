package protocol_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
)

func TestAuthorizationTakesAnyOrderButOnlyExactForms(t *testing.T) {
	header := loadCoreVectors(t).Published.Me.Authorization
	scheme, rest, _ := strings.Cut(header, " ")
	parameters := strings.Split(rest, ", ")
	slices.Reverse(parameters)
	parsed, err := protocol.ParseAuthorization(scheme + " " + strings.Join(parameters, ","))
	if err != nil || parsed.String() != header {
		t.Errorf("reordered: %s, %v", parsed, err)
	}
	for _, edit := range [][2]string{
		{header, ""}, {scheme, "Bearer"}, {"ts=", "ts=0"}, {"ts=", "ts=+"}, {"ts=", "ts=-"}, {"ts=", "ts=99999999999"},
		{"keyid=21fe", "keyid=21FE"}, {"keyid=21", "keyid="}, {"nonce=f0", "nonce=F0"}, {"nonce=f0", "nonce="},
		{"DA==", "DA"},
		{"ts=1760900001", "keyid=21fe31dfa154a261"}, {"ts=1760900001, ", ""}, {"ts=", "x=1, ts="}, {"ts=", "time="},
	} {
		_, err := protocol.ParseAuthorization(strings.Replace(header, edit[0], edit[1], 1))
		if protocol.CodeOf(err) != protocol.CodeBadSignature {
			t.Errorf("with %q for %q: %v", edit[1], edit[0], err)
		}
	}
}

func TestExactlyTheAllowedSkewPasses(t *testing.T) {
	for skew, want := range map[int64]protocol.Code{-301: protocol.CodeClock, -300: "", 300: "", 301: protocol.CodeClock} {
		wantEqual(t, fmt.Sprint(skew), protocol.CodeOf(protocol.CheckClock(1000+skew, 1000, protocol.MaxSkew)), want)
	}
}

func TestKeyFilesReadAsPeopleSaveThem(t *testing.T) {
	k := loadCoreVectors(t).Keys.Publisher
	for _, text := range []string{
		k.Seed, k.secret(t).KeyFile(), "\ufeff# a key\r\n\r\n  " + strings.ToUpper(k.Seed) + "\t# mine\r\n\r\n",
		"# old Mac\r" + k.Seed + "\r",
	} {
		if key, err := protocol.ParseKeyFile(text); err != nil || key.Public().String() != k.PublicKey {
			t.Errorf("%q: %v", text, err)
		}
	}
	for text, cause := range map[string]string{
		"": "no key", "# " + k.Seed: "no key", k.Seed[1:]: "line 1 is not 64", k.PublicKey: "public key",
		k.Seed + "\n" + k.Seed: "line 2",
	} {
		_, err := protocol.ParseKeyFile(text)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), k.Seed[8:24]) {
			t.Errorf("%q: %v, want %q and no secret", text, err, cause)
		}
	}
	shown := fmt.Sprintf("%v %+v", k.secret(t), k.secret(t))
	if strings.Contains(shown, k.Seed[:16]) || strings.Contains(shown, "157 97") {
		t.Errorf("a secret key prints as %s", shown)
	}
}

func TestMastersFile(t *testing.T) {
	key := loadCoreVectors(t).Keys.Master.PublicKey
	masters, err := protocol.ParseMasters("\ufeff# mine\r\nHTTPS://One.Example/ \t" + strings.ToUpper(key) +
		" # first\r\n\r\nhttp://two.example:8090/Halo/ " + key)
	wantEqual(t, "masters",
		fmt.Sprint(masters, err), fmt.Sprintf("[https://one.example %s http://two.example:8090/Halo %s] <nil>", key, key))
	for _, line := range []string{
		"https://a.example", "a.example " + key, "https://a.example?x=1 " + key, "https://a.example " + key[8:],
	} {
		if _, err := protocol.ParseMasters("\n" + line); err == nil || !strings.HasPrefix(err.Error(), "line 2") {
			t.Errorf("%q: %v, want an error on line 2", line, err)
		}
	}
}

func TestTheAllowlist(t *testing.T) {
	for class, addresses := range map[string]string{
		"global": "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.32.0.0 192.0.1.1 " +
			"198.20.0.0 223.255.255.255 " +
			"2001:200::1 2606:4700::1 3fff:1000::1 2002:808:808::1 64:ff9b::808:808 ::ffff:8.8.8.8",
		"private": "10.0.0.1 127.0.0.1 172.31.255.255 192.168.0.1 ::1 fd00::1 ::ffff:10.0.0.1",
		"neither": "0.0.0.0 0.1.2.3 100.64.0.1 169.254.169.254 192.0.0.1 192.0.2.1 192.88.99.1 " +
			"198.19.255.255 198.51.100.1 203.0.113.5 " +
			"224.0.0.1 255.255.255.255 :: fe80::1 fec0::1 ff02::1 2001::1 2001:1ff::1 2001:db8::1 3fff:fff::1 5f00::1 " +
			"2002:a00:1::1 64:ff9b::a00:1 64:ff9b:1::808:808 2606:4700::1%eth0 fd00::1%eth0 ::808:808",
	} {
		for text := range strings.FieldsSeq(addresses) {
			a := netip.MustParseAddr(text)
			fromPublic := protocol.MayProbe(a, netip.MustParseAddr("8.8.8.8"))
			fromPrivate := protocol.MayProbe(a, netip.MustParseAddr("10.1.1.1"))
			if fromPublic != (class == "global") || fromPrivate != (class != "neither") {
				t.Errorf("%s is %s, but may be probed: %t for a public source, %t for a private one",
					a, class, fromPublic, fromPrivate)
			}
		}
	}
}

func TestAListingMustEndExactly(t *testing.T) {
	raw := loadCoreVectors(t).Published.Listing.Hex
	with := func(offset int, value byte) []byte {
		changed := bytes.Clone(raw)
		changed[offset] = value
		return changed
	}
	bad := [][]byte{append(bytes.Clone(raw), 0), with(0, 'X'), with(2, 2), with(5, 37|16), with(65, 33), with(65, 15)}
	for n := range raw {
		bad = append(bad, raw[:n])
	}
	for _, listing := range bad {
		if _, err := protocol.ParseListing(listing); protocol.CodeOf(err) != protocol.CodeListing {
			t.Errorf("%x: %v", listing, err)
		}
	}
}

// publishWith returns a publish whose later fields replace its earlier ones.
func publishWith(t testing.TB, fields string) []byte {
	listing := base64.StdEncoding.EncodeToString(loadCoreVectors(t).Published.Listing.Hex)
	return fmt.Appendf(nil, `{"protocol":1,"instance":"main","tunnel_port":2302,"listing":%q,%s}`, listing, fields)
}

func TestASchemaErrorNamesItsField(t *testing.T) {
	for field, cases := range map[string][]string{
		"protocol":    {`2`, `"1"`, `null`},
		"instance":    {`null`, `""`, `"Main"`, `"-a"`, `"a b"`, `7`, `"` + strings.Repeat("a", 33) + `"`},
		"listing":     {`null`, `7`, `"!!"`, `"YQ"`},
		"tunnel_port": {`null`, `0`, `65536`, `1.5`, `"2302"`, `true`, `1e999`},
		"address":     {`"8.8.8.8"`, `"example.org:1"`, `"8.8.8.8:0"`, `"::1:2"`, `"[fe80::1%eth0]:2"`, `5`},
		"dedicated":   {`1`}, "closed": {`"true"`}, "variant": {`[]`}, "build": {`{}`},
		"region": {`"é"`, `"a.b"`, `"` + strings.Repeat("a", 17) + `"`},
		"serial": {`-1`, `0.5`, `"1"`},
	} {
		for _, value := range cases {
			_, err := protocol.ParsePublish(publishWith(t, fmt.Sprintf("%q:%s", field, value)))
			refusal, _ := errors.AsType[*protocol.Error](err)
			if refusal == nil || refusal.Code != protocol.CodeSchema || refusal.Field != field ||
				len(refusal.Message) > protocol.MaxMessage {
				t.Errorf("%s = %s: %+v", field, value, refusal)
			}
		}
	}
	for _, body := range []string{``, `null`, `[]`, `7`, `{}{}`, `{"protocol":1`,
		`{"Protocol":1,"Instance":"main","Closed":true}`} {
		_, err := protocol.ParsePublish([]byte(body))
		wantEqual(t, body, protocol.CodeOf(err), protocol.CodeSchema)
	}
}

func TestAPublishIsReadAsTheGameWritesIt(t *testing.T) {
	p, err := protocol.ParsePublish(publishWith(t,
		`"protocol":1.0,"tunnel_port":2302.0,"region":" US East_1 ","address":null,"future":[1],`+
			`"variant":"Über `+strings.Repeat("x", 58)+`","build":"b\n1",`+
			`"name":"OpenCE Dedicated","players":6,"map":7,"teams":true,"password":null`))
	wantEqual(t, "error", err, nil)
	wantEqual(t, "fields",
		fmt.Sprintln(p.TunnelPort, p.Region, p.Variant, p.Build), "2302 us-east-1 ??ber xxxxxxxxxxxxxxxxxx b?1\n")
	var warned []string
	for _, warning := range p.Warnings {
		warned = append(warned, strings.Fields(warning)[0])
	}
	wantEqual(t, "the fields with warnings", strings.Join(warned, " "), "map players variant build region")
	for _, fields := range []string{
		`"closed":true,"listing":null,"tunnel_port":0,"address":"nonsense"`,
		`"address":"[::ffff:8.8.8.8]:1","tunnel_port":null`,
	} {
		_, err := protocol.ParsePublish(publishWith(t, fields))
		wantEqual(t, fields, err, nil)
	}
}

func FuzzAuthorization(f *testing.F) {
	f.Add(loadCoreVectors(f).Published.Me.Authorization)
	f.Add("OpenCE-Ed25519 keyid=,ts=,nonce=,sig=")
	f.Fuzz(func(t *testing.T, header string) {
		if a, err := protocol.ParseAuthorization(header); err == nil {
			again, _ := protocol.ParseAuthorization(a.String())
			wantEqual(t, "reparsed", again, a)
		}
	})
}

func FuzzPublish(f *testing.F) {
	f.Add(publishWith(f, `"address":"8.8.8.8:1","region":"EU","serial":1e3`))
	f.Add([]byte(`{"protocol":1,"instance":"a","closed":true}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		p, err := protocol.ParsePublish(body)
		if err != nil {
			wantEqual(t, "code", protocol.CodeOf(err), protocol.CodeSchema)
		} else if !p.Instance.Valid() || !protocol.Printable(p.Variant+p.Build+p.Region) ||
			!p.Closed && p.TunnelPort == 0 && !p.Address.IsValid() {
			t.Errorf("took %+v", p)
		}
	})
}

func FuzzListing(f *testing.F) {
	for _, l := range loadCoreVectors(f).Derived.Listings {
		f.Add([]byte(l.Hex))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		l, err := protocol.ParseListing(raw)
		if err == nil && (!protocol.Printable(l.Name+l.Map+l.Gametype) || len(l.Name) > protocol.MaxName ||
			len(l.Gametype) > protocol.MaxGametype) {
			t.Errorf("took %+v", l)
		}
	})
}

func FuzzProbeAnswer(f *testing.F) {
	probe := loadCoreVectors(f).Published.Probe
	f.Add([]byte(probe.Answer))
	f.Add([]byte(probe.Packet))
	f.Fuzz(func(t *testing.T, packet []byte) {
		if answer, ok := protocol.ParseProbeAnswer(packet); ok {
			wantEqual(t, "answer", answer.Packet(), packet)
		}
		if probe, ok := protocol.ParseProbe(packet); ok {
			wantEqual(t, "probe", probe.Packet(), packet)
		}
	})
}

func FuzzKeyAndMastersFiles(f *testing.F) {
	v := loadCoreVectors(f)
	f.Add("# key\r\n" + v.Keys.Master.Seed)
	f.Add("https://a.example/b " + v.Keys.Master.PublicKey)
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := protocol.ParseKeyFile(text); err == nil {
			again, _ := protocol.ParseKeyFile(key.KeyFile())
			wantEqual(t, "key", again.Public(), key.Public())
		}
		masters, _ := protocol.ParseMasters(text)
		for _, master := range masters {
			if master.Key.Weak() || strings.HasSuffix(master.URL, "/") {
				t.Errorf("took %s", master)
			}
		}
	})
}
