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

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
)

// ListCaching is the Cache-Control of the list, and of what is served from its snapshot.
const ListCaching = "public, max-age=5"

// Signed is a body that the master has signed, ready to be served many times.
type Signed struct {
	contentType string
	body        []byte
	gzipped     func() []byte
	etag        string
	header      http.Header
}

// Sign signs a body that was made at the given time.
func Sign(ctx context.Context, m *master.Master, contentType string, body []byte, at time.Time) (*Signed, error) {
	key, err := m.Signer(ctx)
	if err != nil {
		return nil, err
	}
	etag := protocol.ETag(body)
	return &Signed{contentType, body, sync.OnceValue(func() []byte { return Gzip(body) }), etag, http.Header{
		protocol.HeaderSignature:     {protocol.SignBody(key, body)},
		protocol.HeaderSignatureKey:  {string(m.Key.ID())},
		protocol.HeaderSignatureTime: {strconv.FormatInt(at.Unix(), 10)},
		"Etag":                       {etag},
		"Vary":                       {"Accept-Encoding"},
	}}, nil
}

// SignJSON encodes and signs a body.
func SignJSON[T any](ctx context.Context, m *master.Master, body T, at time.Time) (*Signed, error) {
	data, err := protocol.Marshal(body)
	if err != nil {
		return nil, err
	}
	return Sign(ctx, m, JSON, data, at)
}

// Serve answers with the body, gzipped if r accepts that, or with 304.
func (s *Signed) Serve(w http.ResponseWriter, r *http.Request, cacheControl string) {
	h := w.Header()
	maps.Copy(h, s.header)
	h["Cache-Control"] = []string{cacheControl}
	switch {
	case slices.ContainsFunc(list(r.Header, "If-None-Match"), func(tag string) bool { return tag == "*" || strings.TrimPrefix(tag, "W/") == s.etag }):
		w.WriteHeader(http.StatusNotModified)
	case AcceptsGzip(r):
		h["Content-Encoding"] = []string{"gzip"}
		Write(w, http.StatusOK, s.contentType, s.gzipped())
	default:
		Write(w, http.StatusOK, s.contentType, s.body)
	}
}

// AcceptsGzip reports whether r asks for gzip.
func AcceptsGzip(r *http.Request) bool {
	return slices.ContainsFunc(list(r.Header, "Accept-Encoding"), func(element string) bool {
		coding, weight, weighted := strings.Cut(strings.ToLower(strings.ReplaceAll(element, " ", "")), ";q=")
		return coding == "gzip" && (!weighted || strings.Trim(weight, "0.") != "")
	})
}

// compressors are few, because each one's tables are larger than most lists. A nil one is yet to be made.
var compressors = func() chan *gzip.Writer {
	pool := make(chan *gzip.Writer, 2)
	for range cap(pool) {
		pool <- nil
	}
	return pool
}()

// Gzip returns body compressed.
func Gzip(body []byte) []byte {
	var packed bytes.Buffer
	compressor := <-compressors
	if compressor == nil {
		compressor = gzip.NewWriter(nil)
	}
	compressor.Reset(&packed)
	_, _ = compressor.Write(body) // a buffer takes everything
	_ = compressor.Close()
	compressors <- compressor
	return packed.Bytes()
}
