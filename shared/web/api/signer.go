package api

import (
	"context"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
)

// Signed is a body that the master has signed.
type Signed struct{ *Body }

// Signer signs answers with the master's key.
type Signer struct {
	identity *config.Identity
	name     string
}

// NewSigner returns the signer of the master with the given identity and name.
func NewSigner(identity *config.Identity, name string) *Signer {
	return &Signer{identity: identity, name: name}
}

// Envelope returns the fields that begin a JSON body signed at the given time.
func (s *Signer) Envelope(at time.Time) protocol.Envelope {
	master := protocol.MasterInfo{Name: s.name, KeyID: s.identity.KeyID(), Time: at.Unix()}
	return protocol.Envelope{Protocol: protocol.Version, Master: master}
}

// Sign signs data that was made at the given time.
func (s *Signer) Sign(ctx context.Context, contentType string, data []byte, at time.Time) (*Signed, error) {
	key, err := s.identity.SecretKey(ctx)
	if err != nil {
		return nil, err
	}
	body := NewBody(contentType, data)
	maps.Copy(body.header, http.Header{
		protocol.HeaderSignature:     {protocol.SignBody(key, data)},
		protocol.HeaderSignatureKey:  {string(s.identity.KeyID())},
		protocol.HeaderSignatureTime: {strconv.FormatInt(at.Unix(), 10)},
		"Etag":                       {body.etag}, // the protocol's tag is not weak
	})
	return &Signed{body}, nil
}

// SignJSON encodes and signs a body.
func SignJSON[T any](ctx context.Context, signer *Signer, body T, at time.Time) (*Signed, error) {
	data, err := protocol.Marshal(body)
	if err != nil {
		return nil, err
	}
	return signer.Sign(ctx, JSON, data, at)
}
