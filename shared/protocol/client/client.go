// Package client calls a master as the game and other masters do.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// Client calls one master.
type Client struct {
	Master   protocol.Master
	Key      protocol.SecretKey // for signed requests
	HTTP     *http.Client
	Now      func() time.Time
	MaxBytes int64 // of an answer
}

// New returns a client that follows no redirect, and reads no more than the game does.
func New(master protocol.Master, key protocol.SecretKey) *Client {
	return &Client{Master: master, Key: key, Now: time.Now, MaxBytes: protocol.MaxListBytes, HTTP: &http.Client{
		Timeout:       15 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Answer is a master's answer, read whole.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Request returns an unsigned request. target is a path, with any query.
func (c *Client) Request(ctx context.Context, method, target string, body []byte) (*http.Request, error) {
	return http.NewRequestWithContext(ctx, method, c.Master.URL+target, bytes.NewReader(body))
}

// SignedRequest returns a request signed with the client's key.
func (c *Client) SignedRequest(ctx context.Context, method, target string, body []byte) (*http.Request, error) {
	r, err := c.Request(ctx, method, target, body)
	if err != nil {
		return nil, err
	}
	signed := protocol.Request{Master: c.Master.Key.ID(), Method: method, Path: r.URL.EscapedPath(), Body: body}
	r.Header.Set("Authorization", signed.Sign(c.Key, c.Now().Unix(), protocol.NewNonce()).String())
	if len(body) > 0 {
		r.Header.Set("Content-Type", "application/json")
	}
	return r, nil
}

// Do sends a request, and returns its answer whatever the status.
func (c *Client) Do(r *http.Request) (Answer, error) {
	response, err := c.HTTP.Do(r)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, c.MaxBytes+1))
	if int64(len(body)) > c.MaxBytes {
		return Answer{}, fmt.Errorf("the answer is over %d bytes", c.MaxBytes)
	}
	return Answer{Status: response.StatusCode, Header: response.Header, Body: body}, err
}

// Err returns nil for a success, and the master's refusal as a *protocol.Error.
func (a Answer) Err() error {
	if a.Status/100 == 2 {
		return nil
	}
	var body protocol.ErrorBody
	if json.Unmarshal(a.Body, &body) != nil || body.Error.Code == "" {
		return fmt.Errorf("the answer is HTTP %d, and not a master's", a.Status)
	}
	// Another master's text goes on to terminals and logs.
	body.Error.Code = protocol.Code(protocol.Sanitize(string(body.Error.Code), 32))
	body.Error.Message = protocol.Sanitize(body.Error.Message, 2*protocol.MaxMessage)
	body.Error.RetryAfter, _ = strconv.ParseInt(a.Header.Get("Retry-After"), 10, 64) // 0 if there is none
	return &body.Error
}

// CheckSignature checks that the master with the given key signed the body.
func (a Answer) CheckSignature(key protocol.PublicKey) error {
	return protocol.VerifyBody(key, a.Body, a.Header.Get(protocol.HeaderSignature), a.Header.Get(protocol.HeaderSignatureKey))
}

// Decode returns the JSON body of a successful answer.
func Decode[T any](a Answer) (value T, err error) {
	if err := a.Err(); err != nil {
		return value, err
	}
	if err := json.Unmarshal(a.Body, &value); err != nil {
		return value, fmt.Errorf("the answer is not what a master sends: %w", err)
	}
	return value, nil
}

// Verify checks that a is a JSON body that the master signed recently.
func (c *Client) Verify(a Answer) error {
	if err := cmp.Or(a.Err(), a.CheckSignature(c.Master.Key)); err != nil {
		return err
	}
	envelope, err := Decode[protocol.Envelope](a)
	if err != nil {
		return err
	}
	return envelope.Check(c.Master.Key.ID(), c.Now().Unix())
}

// Get sends an unsigned GET.
func (c *Client) Get(ctx context.Context, target string) (Answer, error) {
	r, err := c.Request(ctx, http.MethodGet, target, nil)
	if err != nil {
		return Answer{}, err
	}
	return c.Do(r)
}

// Signed sends a signed request.
func (c *Client) Signed(ctx context.Context, method, target string, body []byte) (Answer, error) {
	r, err := c.SignedRequest(ctx, method, target, body)
	if err != nil {
		return Answer{}, err
	}
	return c.Do(r)
}

func decoded[T any](a Answer, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	return Decode[T](a)
}

// Publish sends a publish.
func (c *Client) Publish(ctx context.Context, p protocol.Publish) (protocol.PublishAnswer, error) {
	body, err := protocol.Marshal(p)
	if err != nil {
		return protocol.PublishAnswer{}, err
	}
	id := protocol.NewServerID(c.Key.Public().ID(), p.Instance)
	return decoded[protocol.PublishAnswer](c.Signed(ctx, http.MethodPut, "/v1/servers/"+string(id), body))
}

// Me returns what the master knows of the client's key.
func (c *Client) Me(ctx context.Context) (protocol.Me, error) {
	return decoded[protocol.Me](c.Signed(ctx, http.MethodGet, "/v1/me", nil))
}

// About returns the master's name, key and limits. It checks no signature.
func (c *Client) About(ctx context.Context) (protocol.About, error) {
	return decoded[protocol.About](c.Get(ctx, "/v1/master"))
}

// Health returns the master's health.
func (c *Client) Health(ctx context.Context) (protocol.Health, error) {
	return decoded[protocol.Health](c.Get(ctx, "/healthz"))
}

// List fetches the list and checks it as the game does: a bad entry is
// skipped, and counted, and the fields that a host signed replace the master's.
func (c *Client) List(ctx context.Context, query url.Values) (list protocol.List, skipped int, err error) {
	target := url.URL{Path: "/v1/servers", RawQuery: query.Encode()}
	answer, err := c.Get(ctx, target.String())
	if err == nil {
		err = c.Verify(answer)
	}
	body, err := decoded[struct {
		protocol.Envelope
		Servers []json.RawMessage `json:"servers"`
	}](answer, err)
	if err != nil {
		return list, 0, err
	}
	list = protocol.List{Envelope: body.Envelope, Servers: []protocol.Entry{}}
	for _, raw := range body.Servers[:min(len(body.Servers), protocol.MaxListEntries)] {
		var entry protocol.Entry
		malformed := json.Unmarshal(raw, &entry)
		listing, err := protocol.VerifyListing(entry.Listing)
		if malformed != nil || err != nil {
			skipped++
			continue
		}
		entry.Describe(listing)
		list.Servers = append(list.Servers, entry)
	}
	return list, skipped, nil
}

// Netlist fetches the netlist and checks it as a game server does.
func (c *Client) Netlist(ctx context.Context) (protocol.Netlist, error) {
	large := *c
	large.MaxBytes = protocol.MaxNetlistBytes
	answer, err := large.Get(ctx, "/v1/netlist")
	if err == nil {
		err = cmp.Or(answer.Err(), answer.CheckSignature(c.Master.Key))
	}
	if err != nil {
		return protocol.Netlist{}, err
	}
	return protocol.ParseNetlist(answer.Body)
}

// Pass fetches a pass for the client's key, and checks its signature.
func (c *Client) Pass(ctx context.Context) (protocol.Pass, error) {
	answer, err := c.Get(ctx, "/v1/pass?"+protocol.ToGetPass.Sign(c.Key, c.Master.Key.ID(), c.Now().Unix()).Query())
	if err == nil {
		err = answer.Err()
	}
	if err != nil {
		return protocol.Pass{}, err
	}
	return protocol.VerifyPass(c.Master.Key, answer.Body)
}
