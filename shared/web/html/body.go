package html

import (
	"net/http"
	"strings"
	"sync"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
)

// Body is a public answer, which is compressed once however often it is served.
type Body struct {
	contentType, etag string
	data              []byte
	gzipped           func() []byte
}

// NewBody returns the body that holds data.
func NewBody(contentType string, data []byte) *Body {
	return &Body{contentType, protocol.ETag(data), data, sync.OnceValue(func() []byte { return api.Gzip(data) })}
}

// Serve answers with the body, gzipped if r accepts that, or with 304.
func (b *Body) Serve(w http.ResponseWriter, r *http.Request, cacheControl string) {
	h := w.Header()
	h.Set("ETag", "W/"+b.etag) // weak, as both encodings share it
	h.Set("Cache-Control", cacheControl)
	h.Set("Vary", "Accept-Encoding")
	switch {
	case strings.Contains(r.Header.Get("If-None-Match"), b.etag):
		w.WriteHeader(http.StatusNotModified)
	case api.AcceptsGzip(r):
		h.Set("Content-Encoding", "gzip")
		api.Write(w, http.StatusOK, b.contentType, b.gzipped())
	default:
		api.Write(w, http.StatusOK, b.contentType, b.data)
	}
}
