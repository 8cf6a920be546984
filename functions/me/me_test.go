package me

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
)

func TestEveryStandingButARevokedKeyIsAnswered(t *testing.T) {
	m, key, ctx := mastertest.New(t), protocol.GenerateKey(), t.Context()
	m.Serve(routes.Me, New)
	says := func(err error, texts ...string) {
		t.Helper()
		m.Check(err)
		answer, err := m.Client(key).Signed(ctx, http.MethodGet, "/v1/me", nil)
		m.Check(err)
		for _, text := range texts {
			if !strings.Contains(string(answer.Body), text) {
				t.Errorf("/v1/me lacks %s: %s", text, answer.Body)
			}
		}
	}
	says(nil, `"code":"unknown_key"`)
	a := m.Apply(key, registry.Contact{})
	says(nil, `"status":"pending","publisher":null,"application":{"id":"`+string(a.ID))
	_, err := m.Applications.Deny(ctx, mastertest.Admin, a.ID, "not yet")
	says(err, `"ok":true`, `"status":"denied","reason":"not yet","created":1760900000`)

	verdict, err := m.Applications.Approve(ctx, mastertest.Admin, m.Apply(key, registry.Contact{}).ID, 0)
	says(err, `"since":"2025-10","status":"approved","quota":4`,
		`"status":"active","updated":1760900000,"last_used":1760900000}],"servers":[]`)
	_, err = m.Registry.Suspend(ctx, mastertest.Admin, verdict.Application.Publisher, "", 0)
	says(err, `"ok":true`, `"status":"suspended"`)
	_, err = m.Registry.Revoke(ctx, mastertest.Admin, verdict.Application.Publisher, "")
	says(err, `"ok":true`, `"status":"revoked"`)
	_, err = m.Registry.RevokeKey(ctx, mastertest.Admin, key.Public().ID(), "")
	says(err, `"code":"key_revoked"`)
}

func TestServersAreOnlyTheLiveOnesAndEachIsExplained(t *testing.T) {
	m := mastertest.New(t)
	m.Serve(routes.Me, New)
	m.Serve(routes.Publish, publish.New)
	o := m.Approved(0)
	for _, instance := range []protocol.Instance{"expired", "hidden", "listed"} {
		_, err := o.Game(instance).Publish(t.Context())
		m.Check(err)
		m.Probe(true)
		m.Clock.Advance(31 * time.Second)
	}
	_, err := m.Servers.Hide(t.Context(), mastertest.Admin, m.Ref(o.Game("hidden").ID()), "bad name", 0)
	m.Check(err)

	me, err := m.Client(o.Key).Me(t.Context())
	m.Check(err)
	live, inactive := me.Publisher.Servers, me.Publisher.Inactive
	if len(live) != 2 || len(inactive) != 1 {
		t.Fatalf("live: %+v; inactive: %+v", live, inactive)
	}
	if s := live[0]; s.Listed || s.HiddenReason != "bad name" || s.Explanation.Cause != status.CauseHidden ||
		s.Explanation.Since != m.Now().Unix() || s.Explanation.Cure == "" {
		t.Errorf("the hidden server: %+v", s)
	}
	if !live[1].Listed || live[1].Explanation.Cause != status.CauseListed ||
		inactive[0].Explanation.Cause != servers.CauseExpired {
		t.Errorf("the others: %+v, %+v", live[1], inactive[0])
	}
}
