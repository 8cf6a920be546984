package edge

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
)

// forwarded returns the request that the origin gets.
func (rt route) forwarded(r *http.Request) *http.Request {
	out := r.Clone(r.Context())
	out.Header, out.URL.RawQuery = rt.pick(r, rt.caching.Key.Parts, rt.extra)
	if !rt.caching.Key.choosesHeader("Host") && !rt.extra.choosesHeader("Host") {
		out.Host = rt.origin.DomainName
	}
	if out.Header.Get("User-Agent") == "" {
		out.Header.Set("User-Agent", "Amazon CloudFront")
	}
	viewer, _, _ := net.SplitHostPort(r.RemoteAddr)
	out.Header.Set("X-Forwarded-For", strings.Join(append(r.Header.Values("X-Forwarded-For"), viewer), ","))
	out.Header.Set("Via", "1.1 edge (CloudFront)")
	for _, custom := range rt.origin.OriginCustomHeaders {
		out.Header.Set(custom.HeaderName, custom.HeaderValue)
	}
	return out
}

// key returns what two requests must share, to share a cached answer.
func (rt route) key(r *http.Request) string {
	header, query := rt.pick(r, rt.caching.Key.Parts)
	return fmt.Sprintf("%q %q %q %q", r.Method, r.URL.EscapedPath(), query, header)
}

// pick returns the headers and the query that any of the policies chooses.
func (rt route) pick(r *http.Request, policies ...Parts) (http.Header, string) {
	wanted := func(chooses func(Parts, string) bool, name string) bool {
		return slices.ContainsFunc(policies, func(p Parts) bool { return chooses(p, name) })
	}
	// pairs filters a list of name=value.
	pairs := func(list, separator string, chooses func(Parts, string) bool) string {
		return strings.Join(slices.DeleteFunc(strings.Split(list, separator), func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			return !wanted(chooses, name)
		}), separator)
	}

	header := http.Header{}
	neverCopied := []string{"Connection", "Cookie", "X-Forwarded-Proto"}
	for name, values := range r.Header {
		if wanted(Parts.choosesHeader, name) && !slices.Contains(neverCopied, name) {
			header[name] = values
		}
	}
	// Unless a policy asks for a generated header, a viewer's forged copy of it is passed on.
	for name, value := range generated(r) {
		if wanted(Parts.choosesGenerated, name) {
			header.Set(name, value)
		}
	}
	if cookies := pairs(strings.Join(r.Header.Values("Cookie"), "; "), "; ", Parts.choosesCookie); cookies != "" {
		header.Set("Cookie", cookies)
	}
	if key := rt.caching.Key; key.EnableAcceptEncodingGzip || key.EnableAcceptEncodingBrotli {
		header.Set("Accept-Encoding", rt.encodings(r))
	}
	return header, pairs(r.URL.RawQuery, "&", Parts.choosesQuery)
}

// generated returns the headers that CloudFront can add.
func generated(r *http.Request) map[string]string {
	protocol := "http"
	if r.TLS != nil {
		protocol = "https"
	}
	return map[string]string{
		"CloudFront-Viewer-Address":  strings.NewReplacer("[", "", "]", "").Replace(r.RemoteAddr),
		"CloudFront-Forwarded-Proto": protocol,
	}
}

// encodings returns Accept-Encoding, cut down to what the cache policy knows.
func (rt route) encodings(r *http.Request) string {
	var kept []string
	accepted := r.Header.Get("Accept-Encoding")
	if rt.caching.Key.EnableAcceptEncodingBrotli && strings.Contains(accepted, "br") {
		kept = append(kept, "br")
	}
	if rt.caching.Key.EnableAcceptEncodingGzip && strings.Contains(accepted, "gzip") {
		kept = append(kept, "gzip")
	}
	if kept == nil {
		return "identity"
	}
	return strings.Join(kept, ",")
}
