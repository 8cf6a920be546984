//go:build full

package rehearsal_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

// coreFlow takes a server from its operator's application to the list and off
// it again, and returns the first step that goes wrong.
func coreFlow(s *rehearsal.Stack) error {
	s.BuildFunctions("publish", "list", "me", "keys", "pages", "upkeep") // or the server could expire while one compiles
	ctx, key := s.T.Context(), protocol.GenerateKey()
	c := s.Client(key)
	game := blackbox.Game(s.T, c, "main")
	game.Region = "eu"
	var publisher string

	published := func(want protocol.Code) error {
		if _, err := game.Publish(ctx); protocol.CodeOf(err) != want {
			return fmt.Errorf("want %q, got %w", want, err)
		}
		return nil
	}
	listed := func(query url.Values, want int) error {
		s.Invalidate()
		list, skipped, err := c.List(ctx, query)
		if err == nil && (skipped > 0 || len(list.Servers) != want) {
			err = fmt.Errorf("want %d servers, got %d and %d bad ones", want, len(list.Servers), skipped)
		}
		return err
	}
	errorOf := func(a client.Answer, err error) error { return errors.Join(err, a.Err()) }

	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"a stranger's publish", func() error { return published(protocol.CodeUnknownKey) }},
		{"an applicant's publish", func() error {
			application := s.Apply(key)
			defer func() { publisher = s.Approve(application) }()
			return published(protocol.CodePublisherPending)
		}},
		{"the first publish", func() error { return published("") }},
		{"the probe", func() (err error) {
			blackbox.Eventually(s.T, "the server is probed", func() bool {
				if refused := s.TakeRefused(); len(refused) > 0 {
					err = errors.New(refused[0].Refusal)
				}
				return err != nil || strings.Contains(s.Must("list-servers", "--json"), `"probe": "ok"`)
			})
			return err
		}},
		{"the list", func() error {
			blackbox.Eventually(s.T, "the stamp has reached the list", func() bool {
				s.Invalidate()
				list, _, err := c.List(ctx, nil)
				return err != nil || len(list.Servers) > 0
			})
			return listed(nil, 1)
		}},
		{"the list's filters", func() error {
			return errors.Join(listed(url.Values{"region": {"eu"}}, 1), listed(url.Values{"region": {"asia"}}, 0))
		}},
		{"a heartbeat", func() error { return published("") }},
		{"one server", func() error {
			a, err := c.Get(ctx, "/v1/servers/"+string(game.ID()))
			return errors.Join(err, c.Verify(a))
		}},
		{"the publisher's own view", func() error {
			me, err := c.Me(ctx)
			if err == nil && (len(me.Publisher.Servers) != 1 || !me.Publisher.Servers[0].Listed) {
				err = fmt.Errorf("got %+v", me.Publisher)
			}
			return err
		}},
		{"a second key", func() error {
			body := fmt.Appendf(nil, `{"public_key":%q}`, protocol.GenerateKey().Public())
			return errorOf(c.Signed(ctx, http.MethodPost, "/v1/keys", body))
		}},
		{"the public routes", func() (err error) {
			for _, path := range []string{
				"/v1/publishers/" + publisher, "/v1/master", "/healthz", "/metrics", "/", "/apply",
			} {
				if failure := errorOf(c.Get(ctx, path)); failure != nil {
					err = errors.Join(err, fmt.Errorf("%s: %w", path, failure))
				}
			}
			return err
		}},
		{"upkeep", func() error { return s.RunJob("upkeep") }},
		{"a suspension", func() error {
			s.Must("suspend", publisher)
			return errors.Join(listed(nil, 0), published(protocol.CodePublisherSuspended))
		}},
		{"a resumption", func() error {
			s.Must("resume", publisher)
			_, err := game.Publish(ctx)
			if protocol.CodeOf(err) == protocol.CodeRateLimited { // only a publisher in good standing gets that far
				err = nil
			}
			return errors.Join(err, listed(nil, 1))
		}},
		{"a close", func() error {
			_, err := game.Close(ctx)
			return errors.Join(err, listed(nil, 0))
		}},
	} {
		if err := step.run(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

func TestAServerIsListedAndUnlistedOnTheStackAsSynthesised(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{})
	if err := coreFlow(s); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(s.Log(), `"level":"ERROR"`) || strings.Contains(s.Log(), "127.0.0.1") {
		t.Errorf("the functions logged an error, or an address:\n%s", s.Log())
	}
}
