package routes

import (
	"net/http"
	"reflect"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
)

// Endpoint is a route that answers with JSON. /v1/openapi.json is made from these.
type Endpoint struct {
	Method, Path string
	Summary      string
	Needs        Credential
	Query        []Parameter
	Request      reflect.Type // nil if it has no body
	Required     []string     // the request's fields that must be there
	Answer       reflect.Type
	Statuses     []int // of that answer, if not just 200
}

// Credential is what a caller must show.
type Credential string

// The credentials.
const (
	Signature        Credential = "signature" // a publisher's or a peer's
	ProberToken      Credential = "proberToken"
	DiscordSignature Credential = "discordSignature"
)

// Parameter is a key of a route's query. Each is optional.
type Parameter struct {
	Name, Help string
	Values     []string // if only these are allowed
	IsNumber   bool
}

// Endpoints returns every route that answers with JSON.
func Endpoints() []Endpoint {
	var (
		periods = []string{"day", "week", "month", "year"}
		period  = Parameter{Name: "period", Help: "How far back, from now. The default is week.", Values: periods}
		step    = Parameter{Name: "step", Values: []string{"hour", "day"},
			Help: "How long each point is. A day has only hours, and a year only days."}
		limit     = Parameter{Name: "limit", Help: "How many, from 1 to 100. The default is 20.", IsNumber: true}
		publisher = Parameter{Name: "publisher", Help: "Only this publisher's, by its id."}
		// foreign is a body whose fields another specification defines.
		foreign = reflect.TypeFor[map[string]any]()
	)
	const get, post = http.MethodGet, http.MethodPost
	return []Endpoint{
		{Method: get, Path: "/v1/servers", Summary: "The list of servers, signed.", Answer: reflect.TypeFor[protocol.List](),
			Query: []Parameter{
				{Name: "network_version", Help: "Only games of this version.", IsNumber: true},
				{Name: "dedicated", Help: "Only dedicated servers, or only others.", Values: []string{"1", "0"}},
				{Name: "region", Help: "Only games in this region."},
				{Name: "q", Help: "Only games with this text in their name, map or type."}, publisher,
			}},
		{Method: get, Path: "/v1/servers/{id}", Summary: "One listed server, signed.",
			Answer: reflect.TypeFor[protocol.OneServer]()},
		{Method: http.MethodPut, Path: "/v1/servers/{id}", Summary: "Publish a server. 202 means that it waits for a probe.",
			Needs: Signature, Request: reflect.TypeFor[protocol.Publish](), Required: []string{"protocol", "instance"},
			Answer: reflect.TypeFor[protocol.PublishAnswer](), Statuses: []int{http.StatusOK, http.StatusAccepted}},
		{Method: http.MethodDelete, Path: "/v1/servers/{id}", Summary: "Close a server.", Needs: Signature,
			Answer: reflect.TypeFor[protocol.PublishAnswer]()},
		{Method: get, Path: "/v1/publishers/{id}", Summary: "What anyone may know of a publisher.",
			Answer: reflect.TypeFor[protocol.PublisherCard]()},
		{Method: get, Path: "/v1/master", Summary: "The master's name, key and limits.",
			Answer: reflect.TypeFor[protocol.About]()},
		{Method: get, Path: "/healthz", Summary: "Whether the master's jobs and probers are running.",
			Answer: reflect.TypeFor[protocol.Health]()},
		{Method: get, Path: "/v1/me", Summary: "The status of a key, its publisher and its servers.", Needs: Signature,
			Answer: reflect.TypeFor[protocol.Me]()},
		{Method: post, Path: "/v1/keys", Summary: "Give the signer's publisher another key.", Needs: Signature,
			Request: reflect.TypeFor[struct {
				PublicKey protocol.PublicKey `json:"public_key"`
			}](), Required: []string{"public_key"},
			Answer: reflect.TypeFor[protocol.KeyAdded](), Statuses: []int{http.StatusCreated}},
		{Method: get, Path: "/v1/publishers", Summary: "This master's decisions on publishers, for its peers.",
			Needs: Signature, Answer: reflect.TypeFor[protocol.SharedPublishers](),
			Query: []Parameter{{Name: "since", Help: "Only those since this Unix time.", IsNumber: true}}},

		{Method: get, Path: "/v1/stats", Summary: "Players and servers over time, the record, and shares of play.",
			Query: []Parameter{period, step}, Answer: reflect.TypeFor[stats.Totals]()},
		{Method: get, Path: "/v1/stats/servers/{id}", Summary: "One dedicated server's history.",
			Query: []Parameter{period, step}, Answer: reflect.TypeFor[stats.Server]()},
		{Method: get, Path: "/v1/stats/rankings", Summary: "Servers and publishers, by player-hours.",
			Query:  []Parameter{{Name: period.Name, Help: period.Help, Values: periods[:3]}, limit},
			Answer: reflect.TypeFor[stats.Rankings]()},
		{Method: get, Path: "/v1/games", Summary: "The games that ended last.", Answer: reflect.TypeFor[stats.Games](),
			Query: []Parameter{
				{Name: "server", Help: "Only this server's, by its id."}, publisher, limit,
				{Name: "before", Help: `With server: the "next" of the page before.`, IsNumber: true},
			}},
		{Method: get, Path: "/v1/games/{id}", Summary: "One game's signed record.",
			Answer: reflect.TypeFor[stats.SignedGame]()},
		{Method: get, Path: "/v1/openapi.json", Summary: "This description.", Answer: foreign},

		{Method: post, Path: "/v1/probes/acquire", Summary: "Lease the probes that are due.", Needs: ProberToken,
			Request: reflect.TypeFor[protocol.LeaseRequest](), Required: []string{"worker"},
			Answer: reflect.TypeFor[protocol.Lease]()},
		{Method: post, Path: "/v1/probes/submit", Summary: "Hand in a lease's results.", Needs: ProberToken,
			Request: reflect.TypeFor[protocol.Submission](), Required: []string{"worker", "token", "results"},
			Answer: reflect.TypeFor[protocol.Receipt]()},
		{Method: get, Path: "/v1/probes/status", Summary: "How probing is going.",
			Answer: reflect.TypeFor[protocol.ProbingStatus]()},
		{Method: get, Path: "/discord/interactions", Summary: "Which Discord application the master answers.",
			Answer: reflect.TypeFor[protocol.DiscordReadiness]()},
		{Method: post, Path: "/discord/interactions", Summary: "An interaction, in Discord's own format.",
			Needs: DiscordSignature, Request: foreign, Answer: foreign},
	}
}
