package api

import (
	"bytes"
	"compress/gzip"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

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
