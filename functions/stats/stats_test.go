package stats_test

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/list"
	"github.com/opence-serverless/master/functions/publish"
	function "github.com/opence-serverless/master/functions/stats"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/routes"
)

type site struct {
	*mastertest.Master
	operators []mastertest.Operator
}

func newSite(t *testing.T, settings ...string) site {
	m := mastertest.New(t, settings...)
	m.Serve(routes.Stats, function.New)
	return site{m, m.SimulateHistory(8, 72*time.Hour)}
}

func (s site) get(target string) client.Answer {
	s.T.Helper()
	c := s.Client(protocol.SecretKey{})
	r, err := c.Request(s.T.Context(), "GET", target, nil)
	s.Check(err)
	answer, err := c.Do(r)
	s.Check(err)
	return answer
}

func decode[T any](s site, target string) T {
	s.T.Helper()
	answer := s.get(target)
	s.Check(answer.Err())
	if answer.Header.Get("Access-Control-Allow-Origin") != "*" || answer.Header.Get("Cache-Control") != "public, max-age=30" {
		s.T.Errorf("%s has the headers %v", target, answer.Header)
	}
	body, err := client.Decode[T](answer)
	s.Check(err)
	return body
}

func TestEachQueryKeyChangesItsAnswer(t *testing.T) {
	s := newSite(t)
	publisher := s.operators[4].ID
	games := decode[stats.Games](s, "/v1/games?limit=3&publisher="+string(publisher)).Games
	if len(games) != 3 || games[0].Publisher.ID != publisher || games[2].Publisher.ID != publisher || !games[0].Simulated {
		t.Fatalf("the games are %+v", games)
	}
	id := string(games[0].Server)
	page := decode[stats.Games](s, "/v1/games?limit=1&server="+id)
	before, _ := json.Marshal(page.Next)
	next := decode[stats.Games](s, "/v1/games?limit=1&server="+id+"&before="+string(before)).Games[0]
	if page.Games[0].ID != games[0].ID || next.Server != games[0].Server || next.End >= games[0].End {
		t.Errorf("after %+v comes %+v", page, next)
	}
	// The clock stands in the hour from 18:00.
	for query, points := range map[string]int{"": 6*24 + 19, "period=day": 24, "period=Month&step=": 30,
		"period=month&step=hour": 29*24 + 19, "step=day": 7, "period=year": 365} {
		all, one := decode[stats.Totals](s, "/v1/stats?"+query), decode[stats.Server](s, "/v1/stats/servers/"+id+"?"+query)
		if len(all.Points) != points || len(one.Points) != points {
			t.Errorf("%q gives %d and %d points, want %d", query, len(all.Points), len(one.Points), points)
		}
	}
	rankings := decode[stats.Rankings](s, "/v1/stats/rankings?period=day&limit=5")
	if len(rankings.Servers) != 5 || len(rankings.Publishers) != 2 || rankings.Period != stats.Day {
		t.Errorf("the rankings are %+v", rankings)
	}
}

func TestABadQuestionIsRefusedWithItsCause(t *testing.T) {
	s := newSite(t)
	for target, want := range map[string]string{
		"/v1/stats?period=decade":               "period must be day, week, month or year",
		"/v1/stats?period=year&step=hour":       "step must be day for a year",
		"/v1/stats?step=minute":                 "step must be hour or day",
		"/v1/stats/rankings?period=year":        "period must be day, week or month",
		"/v1/stats/rankings?limit=101":          "limit must be a whole number from 1 to 100",
		"/v1/games?limit=many":                  "limit must be a whole number from 1 to 100",
		"/v1/games?before=1760900000":           "before needs server",
		"/v1/games?before=yesterday":            "before must be a Unix time",
		"/v1/games?server=main":                 "server must be a server's id",
		"/v1/games?publisher=club":              "publisher must be a publisher's id",
		"/v1/games/4c5f15237c866f6f-1760900000": "there is no game",
		"/v1/games/-":                           "there is no game",
		"/v1/stats/servers/%3Cb%3E":             "there is no history of a server",
	} {
		answer := s.get(target)
		if answer.Status/100 != 4 || !strings.Contains(string(answer.Body), want) ||
			answer.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("%s is answered %d %s", target, answer.Status, answer.Body)
		}
	}
	if answer := newSite(t, "HISTORY=off").get("/v1/stats"); !strings.Contains(string(answer.Body), "keeps no history") {
		t.Errorf("with history off: %s", answer.Body)
	}
}

func TestAGamesRecordVerifiesOnlyUnchangedAndAsAGamesRecord(t *testing.T) {
	s := newSite(t)
	game := decode[stats.Games](s, "/v1/games").Games[0]
	file := s.get("/v1/games/" + string(game.ID)).Body
	var indented bytes.Buffer
	s.Check(json.Indent(&indented, file, "", "  "))
	for _, saved := range []string{string(file), strings.ReplaceAll(indented.String(), "\n", "\r\n") + "\r\n"} {
		record, err := stats.VerifyGame(s.Key, []byte(saved))
		if err != nil || record.Game != game || !strings.Contains(record.Attests, "host's own") {
			t.Errorf("got %+v, %v", record, err)
		}
	}

	var parts struct {
		Record    json.RawMessage
		Signature string
	}
	s.Check(json.Unmarshal(file, &parts))
	if protocol.VerifyBody(s.Key, parts.Record, parts.Signature, string(s.Key.ID())) == nil {
		t.Error("the record passes for a signed body, such as a list")
	}
	for changed, want := range map[string]string{
		strings.Replace(string(file), `"simulated":true`, `"simulated":false`, 1):                     "does not verify",
		strings.Replace(string(file), parts.Signature, protocol.SignBody(*s.Secret, parts.Record), 1): "does not verify",
		string(file[:50]): "not a game's record", "{}": "not a game's record", "": "not a game's record",
	} {
		if _, err := stats.VerifyGame(s.Key, []byte(changed)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", changed, err, want)
		}
	}
	if _, err := stats.VerifyGame(protocol.GenerateKey().Public(), file); err == nil {
		t.Error("it verifies with another master's key")
	}
}

func TestTheListCanBeFilteredByPublisher(t *testing.T) {
	s := newSite(t, "PROBE=off")
	s.Serve(routes.Publish, publish.New)
	s.Serve(routes.List, list.New)
	for _, operator := range s.operators[3:5] {
		_, err := operator.Game("main").Publish(t.Context())
		s.Check(err)
	}
	c, wanted := s.Client(protocol.SecretKey{}), s.operators[4].ID
	listed, _, err := c.List(t.Context(), url.Values{"publisher": {string(wanted)}})
	if err != nil || len(listed.Servers) != 1 || listed.Servers[0].Publisher.ID != wanted {
		t.Errorf("got %+v, %v", listed.Servers, err)
	}
	_, _, err = c.List(t.Context(), url.Values{"publisher": {"club"}})
	s.Want(protocol.CodeSchema, err)
}
