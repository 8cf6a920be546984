package e2e

import (
	"bufio"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/tests/blackbox"
)

func TestFromApplicationToListToClose(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := blackbox.New(t, backend, "PUBLISH_MIN_INTERVAL=0", "NAME=Test Master", "ADMIN_TOKEN=unknown")
		serve, key, ctx := m.Serve(), protocol.GenerateKey(), t.Context()
		c := m.Client(key)
		game := blackbox.Game(t, c, "main")
		listed := func(want bool) {
			t.Helper()
			if got := slices.Contains(blackbox.Listed(t, c), game.ID()); got != want {
				t.Fatalf("listed: %t, want %t", got, want)
			}
		}

		application := m.Apply(key)
		wantRefusal(t, publish(t, game), 403, "publisher_pending")
		m.Find(application+` +pending`, "list-applications")
		publisher := m.Approve(application)

		first := game.Next()
		wantAnswer(t, send(t, game, first), 202,
			`{"ok":true,"server_id":"`+string(game.ID())+`","listed":false,`+
				`"interval":30,"ttl":90,"probe":"pending","reachable":false,`,
			fmt.Sprintf(`"observed_address":"127.0.0.1","probe_address":"127.0.0.1:%d"`, game.Port))
		blackbox.AwaitListed(t, game)
		for _, target := range []string{"/v1/servers", "/v1/servers/" + string(game.ID())} {
			answer := must(c.Get(ctx, target))
			wantAnswer(t, answer, 200,
				`{"protocol":1,"master":{"name":"Test Master","key_id":"`+string(m.Key.Public().ID()),
				`"publisher":{"id":"`+publisher+`","name":"Test servers","since":"20`,
				`"players":0,"max_players":16,"teams":true,"in_progress":false,"password":false,"open":true,`+
					`"dedicated":true,"kind":0,"engine":1,"network_version":39`,
				`"reachable":true`, `"listing":"`+base64.StdEncoding.EncodeToString(first.Listing)+`"`)
			if err := c.Verify(answer); err != nil || strings.Contains(string(answer.Body), "127.0.0.1") {
				t.Errorf("%s: %v, %s", target, err, answer.Body)
			}
		}
		wantAnswer(t, publish(t, game), 200, `"listed":true`, `"probe":"ok","reachable":true`)
		wantAnswer(t, must(c.Get(ctx, "/v1/publishers/"+publisher)), 200, `"status":"approved","servers":1}`)
		wantAnswer(t, must(c.Signed(ctx, http.MethodGet, "/v1/me", nil)), 200, `"instance":"main"`, `"listed":true`,
			`"cause":"listed"`)
		wantAnswer(t, must(c.Get(ctx, "/v1/master")), 200, `"public_key":"`+m.Key.Public().String(), `"default_quota":4`)
		m.Find(`Simulated main +bloodgulch`, "browse", m.URL, m.Key.Public().String())
		m.Find(`"cause": "listed"`, "list-servers", "--json")
		m.Find(`prober: last ran`, "health", "--url", m.URL)

		// Each command shows in the very next request.
		m.Must("hide", string(game.ID()), "--reason", "bad name")
		m.Find(`hidden: bad name\. .* "opence-master unhide `+string(game.ID())+`"`, "list-servers")
		listed(false)
		wantAnswer(t, publish(t, game), 200, `"hidden":true,"reason":"bad name"`)
		m.Must("unhide", string(game.ID()))
		m.Must("rename", publisher, "New name")
		wantAnswer(t, must(c.Get(ctx, "/v1/servers")), 200, `"name":"New name"`)
		m.Must("suspend", publisher, "--reason", "")
		listed(false)
		m.Must("resume", publisher)
		listed(true)

		wantAnswer(t, send(t, game, protocol.Publish{Protocol: 1, Closed: true}), 200, `"listed":false`, `"closed":true`)
		listed(false)
		wantAnswer(t, publish(t, game), 200, `"listed":true`)
		second := protocol.GenerateKey()
		wantAnswer(t, must(c.Signed(ctx, http.MethodPost, "/v1/keys",
			fmt.Appendf(nil, `{"public_key":%q}`, second.Public()))), 201,
			`{"ok":true,"key_id":"`+string(second.Public().ID())+`","status":"active"}`)
		wantAnswer(t, must(m.Client(second).Signed(ctx, http.MethodDelete, "/v1/servers/"+string(game.ID()), nil)), 200,
			`"listed":false`, `"closed":true`)
		listed(false)
		wantAnswer(t, publish(t, game), 200, `"listed":true`)
		game.Change(func(l *protocol.Listing) { l.Flags |= protocol.FlagClosed })
		wantAnswer(t, publish(t, game), 200, `"closed":true`)
		listed(false)

		m.Find(`(?s)add key.*resume.*suspend.*rename.*unhide.*hide.*approve.*apply`, "audit")
		if code, log := serve.Stop(), strings.ReplaceAll(serve.Output(), m.URL, ""); code != 0 ||
			strings.Contains(log, "127.0.0.1") ||
			strings.Contains(log, "level=") || !strings.Contains(log, "warning: MASTER_ADMIN_TOKEN") {
			t.Errorf("serve exited %d, having printed:\n%s", code, log)
		}
	})
}

func TestASilentServerFailsItsProbeUntilItIsTrusted(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := blackbox.New(t, backend, "PUBLISH_MIN_INTERVAL=0")
		m.Serve()
		_, key := m.Publisher()
		unanswered := must(net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		defer unanswered.Close()
		game := gamesim.NewGame(m.Client(key), "main")
		game.Port = uint16(unanswered.LocalAddr().(*net.UDPAddr).Port)

		blackbox.Eventually(t, "the probe fails", func() bool { return publish(t, game).Status != 202 })
		wantAnswer(t, publish(t, game), 200, `"listed":false`, `"probe":"failed"`,
			fmt.Sprintf(`"reason":"let UDP port %d through`, game.Port))
		m.Must("trust", string(game.ID()))
		wantAnswer(t, publish(t, game), 200, `"listed":true`, `"probe":"skipped","reachable":false`)
		m.Must("untrust", string(game.ID()))
		if ids := blackbox.Listed(t, game.Client); len(ids) > 0 {
			t.Errorf("listed: %v", ids)
		}
	})
}

func TestTheGamesOwnRequestGetsAPlainAnswer(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite)
	m.Serve()
	conn := must(net.Dial("tcp", strings.TrimPrefix(m.URL, "http://")))
	defer conn.Close()
	fmt.Fprint(conn, "GET /v1/servers?network_version=39 HTTP/1.1\r\nHost: master\r\n"+
		"Connection: close\r\nContent-Length: 0\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.ContentLength <= 0 ||
		response.Header.Get("Content-Encoding") != "" {
		t.Errorf("got %+v", response)
	}
}

// net/http takes the end of a request's stream for a caller that has gone.
func TestACallerThatStopsSendingStillGetsItsAnswer(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := blackbox.New(t, backend)
		m.Serve()
		for _, path := range slices.Repeat([]string{"/v1/servers", "/healthz", "/"}, 20) {
			conn := must(net.Dial("tcp", strings.TrimPrefix(m.URL, "http://"))).(*net.TCPConn)
			fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: master\r\nConnection: close\r\n\r\n", path)
			err := conn.CloseWrite()
			answer := string(must(io.ReadAll(conn)))
			conn.Close()
			if err != nil || !strings.HasPrefix(answer, "HTTP/1.1 200 ") || strings.HasSuffix(answer, "\r\n\r\n") {
				t.Fatalf("%s is answered %q: %v", path, answer, err)
			}
		}
	})
}

func TestSimulatedServersAreListedAndCloseWhenStopped(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite)
	m.Serve()
	player := m.Client(protocol.SecretKey{})
	simulate := m.Start("simulate", m.URL, m.Key.Public().String(), "--enrol", "--servers", "5")
	blackbox.Eventually(t, "five are listed", func() bool { return len(blackbox.Listed(t, player)) == 5 })
	if code := simulate.Stop(); code != 0 {
		t.Errorf("simulate exited %d", code)
	}
	blackbox.Eventually(t, "all five have closed", func() bool {
		return strings.Count(m.Must("list-servers", "--json"), `"cause": "closed"`) == 5
	})
}

func TestASecondSimulateSaysThatItTakesOverTheFirstOnesServers(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite)
	m.Serve()
	first := m.Start("simulate", m.URL, m.Key.Public().String(), "--enrol", "--servers", "2")
	blackbox.Eventually(t, "two are listed", func() bool { return len(blackbox.Listed(t, m.Client(protocol.SecretKey{}))) == 2 })
	second := m.Start("simulate", m.URL, m.Key.Public().String(), "--servers", "3")
	second.Await(`(sim-3: )`)
	said := second.Output()
	if !strings.Contains(said, "takes over sim-1, sim-2,") || strings.Contains(first.Output(), "takes over") {
		t.Errorf("the first said:\n%s\nthe second said:\n%s", first.Output(), said)
	}
}

func TestTheDemoListsADozenServersWithAMonthOfSimulatedHistory(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite)
	m.Environ = []string{"TMPDIR=" + m.Dir}
	before := filesOf(m)
	demo := m.Start("demo", "--listen", "127.0.0.1:0")
	line := strings.Fields(demo.Await(`masters.txt line: (.*)\n`))
	blackbox.Eventually(t, "twelve are listed", func() bool {
		return strings.Count(m.Must("browse", line[0], line[1], "--json"), `"listing"`) == 12
	})
	m.URL = line[0]
	month := must(client.Decode[stats.Totals](must(m.Client(protocol.SecretKey{}).Get(t.Context(), "/v1/stats?period=month"))))
	days := slices.DeleteFunc(month.Points, func(p stats.Point) bool { return p.Seen == nil })
	if !month.Simulated || len(days) < 29 || len(month.Shares.Regions) < 2 || len(month.Shares.GameTypes) < 2 {
		t.Errorf("the history has %d days, its shares are %+v, and simulated is %t", len(days), month.Shares, month.Simulated)
	}
	if code := demo.Stop(); code != 0 || !slices.Equal(filesOf(m), before) {
		t.Errorf("the demo exited %d, and left %v", code, filesOf(m))
	}
}

func TestServeWarnsAtItsStartIfAPublicMasterNamesNobodyToAsk(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite, "PUBLIC_URL=https://master.example", "TRUSTED_PROXIES=10.0.0.1")
	m.Serve().Await(`warning: .*(nobody can ask)`)
}

func TestServeOverTLSAndUnderAPath(t *testing.T) {
	t.Parallel()
	tlsServer := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	tlsServer.Close()
	m, certificate := blackbox.New(t, blackbox.SQLite, "TLS_CERT=tls.pem", "TLS_KEY=tls.pem",
		"PUBLIC_URL=https://master.example/halo"), tlsServer.TLS.Certificates[0]
	text := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{
			Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)),
		}))
	if err := os.WriteFile(filepath.Join(m.Dir, "tls.pem"), text, 0o600); err != nil {
		t.Fatal(err)
	}
	m.Serve()
	if !strings.HasPrefix(m.URL, "https://") || !strings.HasSuffix(m.URL, "/halo") {
		t.Fatalf("it listens on %s", m.URL)
	}
	_, key := m.Publisher()
	c := m.Client(key)
	c.HTTP = tlsServer.Client()
	game := blackbox.Game(t, c, "main")
	wantAnswer(t, publish(t, game), 202)
	blackbox.AwaitListed(t, game)
}
