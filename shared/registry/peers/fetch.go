package peers

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

// MaxAnswerBytes bounds an answer, unpacked, both ours and a peer's.
const MaxAnswerBytes = 12 << 20

// answer is a peer's verified answer.
type answer struct {
	time    int64
	records []protocol.SharedPublisher // in order of id
	refused refusals
}

func (r *run) fetch(ctx context.Context, since int64) (answer, error) {
	c := client.New(r.peer, r.Key)
	c.Now, c.MaxBytes, c.HTTP.Timeout, c.HTTP.Transport = r.Now, MaxAnswerBytes, FetchTimeout, r.Transport
	got, err := c.Signed(ctx, http.MethodGet, fmt.Sprintf("/v1/publishers?since=%d", since), nil)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return answer{}, fmt.Errorf("the peer did not finish answering within %s", FetchTimeout)
	case err != nil:
		return answer{}, explainFailure(err)
	case got.Status/100 == 3:
		return answer{}, fmt.Errorf("the answer is a redirect (HTTP %d), which is never followed: "+
			"put the final URL in MASTER_PEERS", got.Status)
	}
	err = c.Verify(got)
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		return answer{}, fmt.Errorf("the peer answered %s: %w", refusal.Code, err)
	}
	if err != nil {
		return answer{}, err
	}
	return parseAnswer(got.Body)
}

// explainFailure says in plain words why a request got no answer, and what to check.
func explainFailure(err error) error {
	const advice = "the peer may be down, or its URL in MASTER_PEERS may be wrong"
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host name could not be looked up: check its URL in MASTER_PEERS")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate is not accepted: it has expired, is for another name, or has an unknown issuer")
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("it speaks plain HTTP at an https:// URL: check its URL in MASTER_PEERS")
	}
	cause := err
	for errors.Unwrap(cause) != nil {
		cause = errors.Unwrap(cause)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return fmt.Errorf("no connection could be made (%w): %s", cause, advice)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the connection broke before the whole answer came: " + advice)
	}
	return fmt.Errorf("the request failed (%w): %s", cause, advice)
}

// parseAnswer reads records one by one, so that a bad one costs only itself.
func parseAnswer(body []byte) (answer, error) {
	var whole struct {
		protocol.Envelope
		Publishers json.RawMessage `json:"publishers"`
	}
	if err := json.Unmarshal(body, &whole); err != nil {
		return answer{}, fmt.Errorf("the answer is not what a master sends: %w", err)
	}
	records := json.NewDecoder(bytes.NewReader(whole.Publishers))
	// Any other body that the peer has signed must not pass for "no news".
	if opening, err := records.Token(); err != nil || opening != nil && opening != json.Delim('[') {
		return answer{}, errors.New("the answer has no list of publishers")
	}
	got := answer{time: whole.Master.Time}
	for records.More() {
		var raw json.RawMessage
		if err := records.Decode(&raw); err != nil {
			return answer{}, err
		}
		if record, err := protocol.ParseSharedPublisher(raw, got.time); err != nil {
			got.refused.add(string(record.ID), err.Error())
		} else {
			got.records = append(got.records, record)
		}
	}
	slices.SortStableFunc(got.records, func(a, b protocol.SharedPublisher) int { return cmp.Compare(a.ID, b.ID) })
	return got, nil
}

// after returns the records whose ids follow id.
func (a answer) after(id protocol.PublisherID) []protocol.SharedPublisher {
	if first := slices.IndexFunc(a.records, func(p protocol.SharedPublisher) bool { return p.ID > id }); first >= 0 {
		return a.records[first:]
	}
	return nil
}
