package cli_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/cli"
	"github.com/opence-serverless/master/functions/list"
	"github.com/opence-serverless/master/functions/me"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
)

// checkFixture is a master on loopback, whose clock the test moves, and the arguments that check is given.
type checkFixture struct {
	*mastertest.Master
	line      protocol.Master
	publisher protocol.PublisherID
	key       protocol.SecretKey
}

func newCheckFixture(t *testing.T) *checkFixture {
	m := mastertest.New(t)
	m.Serve(routes.Publish, publish.New)
	m.Serve(routes.List, list.New)
	m.Serve(routes.Me, me.New)
	m.Clock.Advance(time.Since(m.Now()))
	server := httptest.NewServer(m.Router)
	t.Cleanup(server.Close)
	operator := m.Approved(0)
	return &checkFixture{m, protocol.Master{URL: server.URL, Key: m.Key}, operator.ID, operator.Key}
}

func (c *checkFixture) start(instance protocol.Instance, answers bool) {
	caller := client.New(c.line, c.key)
	caller.Now = c.Now
	_, err := gamesim.NewGame(caller, instance).Publish(c.T.Context())
	c.Check(err)
	c.Probe(answers)
}

func (c *checkFixture) run(flags ...string) (code int, stdout, stderr string) {
	file := filepath.Join(c.T.TempDir(), "publisher.key")
	c.Check(config.WriteKeyFile(file, c.key))
	var out, errs strings.Builder
	code = cli.Main(c.T.Context(), append([]string{"check", c.line.URL, c.line.Key.String(), "--key", file}, flags...),
		nil, nil, &out, &errs)
	return code, out.String(), errs.String()
}

func TestCheckNamesWhatKeepsAPublisherOffTheList(t *testing.T) {
	for name, c := range map[string]struct {
		code    int
		says    string
		arrange func(*checkFixture)
	}{
		"nothing": {0, "it is listed", func(c *checkFixture) { c.start("main", true) }},
		"a probe": {1, "cure: let UDP port 2302",
			func(c *checkFixture) { c.start("main", true); c.start("second", false) }},
		"no server": {1, "no server is publishing", func(*checkFixture) {}},
		"an expiry": {1, "): expired, since",
			func(c *checkFixture) { c.start("main", true); c.Clock.Advance(91 * time.Second) }},
		"an expiry, beside a listed server": {0, "): expired, since", func(c *checkFixture) {
			c.start("old", true)
			c.Clock.Advance(91 * time.Second)
			c.start("main", true)
		}},
		"an unknown key": {1, "its /apply page says how to apply", func(c *checkFixture) { c.key = protocol.GenerateKey() }},
		"a pending application": {1, "wait for an approver", func(c *checkFixture) {
			c.key = protocol.GenerateKey()
			c.Apply(c.key, registry.Contact{})
		}},
		"a denial": {1, "denied: No thanks", func(c *checkFixture) {
			c.key = protocol.GenerateKey()
			_, err := c.Applications.Deny(c.T.Context(), mastertest.Admin, c.Apply(c.key, registry.Contact{}).ID,
				"No thanks")
			c.Check(err)
		}},
		"a suspension": {1, "the publisher is suspended: Spam", func(c *checkFixture) {
			_, err := c.Registry.Suspend(c.T.Context(), mastertest.Admin, c.publisher, "Spam", 0)
			c.Check(err)
		}},
		"another master's key": {1, "the master there has key id", func(c *checkFixture) { c.line.Key = c.key.Public() }},
		"the wrong URL":        {1, "no master answers at", func(c *checkFixture) { c.line.URL += "/elsewhere" }},
		"another web service": {1, "is not a master", func(c *checkFixture) {
			other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = w.Write([]byte("{}"))
			}))
			c.T.Cleanup(other.Close)
			c.line.URL = other.URL
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newCheckFixture(t)
			c.arrange(m)
			if code, stdout, stderr := m.run(); code != c.code || !strings.Contains(stdout+stderr, c.says) {
				t.Errorf("exited %d, want %d with %q:\n%s%s", code, c.code, c.says, stdout, stderr)
			}
		})
	}
}

func TestCheckGivesAWrongClocksOffsetAndStillExplains(t *testing.T) {
	c := newCheckFixture(t)
	c.Clock.Advance(time.Hour)
	c.start("main", true)
	code, stdout, stderr := c.run("--json")
	var found struct {
		Offset    int64                `json:"clock_offset"`
		Publisher protocol.MePublisher `json:"publisher"`
	}
	c.Check(json.Unmarshal([]byte(stdout), &found))
	// The master's clock stands still while the test runs.
	if code != 1 || !strings.Contains(stderr, "this machine's clock is -3") ||
		!protocol.Within(found.Offset, -3600, 200) || !found.Publisher.Servers[0].Listed {
		t.Errorf("exited %d:\n%s%s", code, stdout, stderr)
	}
}

func TestCheckWithoutAKeyFileIsBadUsage(t *testing.T) {
	code, _, stderr := newCheckFixture(t).run("--key", filepath.Join(t.TempDir(), "none"))
	if code != 2 || !strings.Contains(stderr, "--key must name") {
		t.Errorf("exited %d: %s", code, stderr)
	}
}
