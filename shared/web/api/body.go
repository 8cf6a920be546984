package api

import (
	"bytes"
	"compress/gzip"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
)

// Body is an answer that is served many times, and compressed at most once.
type Body struct {
	contentType string
	data        []byte
	gzipped     func() []byte
	etag        string
	header      http.Header
}

// NewBody returns the body that holds data.
func NewBody(contentType string, data []byte) *Body {
	etag := protocol.ETag(data)
	return &Body{
		contentType: contentType, data: data, etag: etag,
		gzipped: sync.OnceValue(func() []byte { return Gzip(data) }),
		// The tag is weak, as both encodings share it.
		header: http.Header{"Etag": {"W/" + etag}, "Vary": {"Accept-Encoding"}},
	}
}

// Bytes returns the body, uncompressed. Don't change it.
func (b *Body) Bytes() []byte { return b.data }

// Hash returns a short text that changes whenever the body does.
func (b *Body) Hash() string { return strings.Trim(b.etag, `"`) }

// Serve answers with the body, gzipped if r accepts that, or with 304.
func (b *Body) Serve(w http.ResponseWriter, r *http.Request, cacheControl string) {
	h := w.Header()
	maps.Copy(h, b.header)
	h["Cache-Control"] = []string{cacheControl}
	switch {
	case slices.ContainsFunc(headerList(r.Header, "If-None-Match"), b.matches):
		w.WriteHeader(http.StatusNotModified)
	case AcceptsGzip(r):
		h["Content-Encoding"] = []string{"gzip"}
		Write(w, http.StatusOK, b.contentType, b.gzipped())
	default:
		Write(w, http.StatusOK, b.contentType, b.data)
	}
}

func (b *Body) matches(tag string) bool { return tag == "*" || strings.TrimPrefix(tag, "W/") == b.etag }

// AcceptsGzip reports whether r asks for gzip.
func AcceptsGzip(r *http.Request) bool {
	return slices.ContainsFunc(headerList(r.Header, "Accept-Encoding"), func(element string) bool {
		coding, weight, weighted := strings.Cut(strings.ToLower(strings.ReplaceAll(element, " ", "")), ";q=")
		return coding == "gzip" && (!weighted || strings.Trim(weight, "0.") != "")
	})
}

// There is one compressor, because its tables are larger than most lists, and a body is compressed only once.
var compressor struct {
	sync.Mutex
	*gzip.Writer
}

// Gzip returns body compressed.
func Gzip(body []byte) []byte {
	compressor.Lock()
	defer compressor.Unlock()
	if compressor.Writer == nil {
		compressor.Writer = gzip.NewWriter(nil)
	}
	var packed bytes.Buffer
	compressor.Reset(&packed)
	_, _ = compressor.Write(body) // a buffer takes everything
	_ = compressor.Close()
	return packed.Bytes()
}

// ListCaching is the Cache-Control of the list, and of what is served from its snapshot.
const ListCaching = "public, max-age=5"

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
