package lambda

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-lambda-go/events"
)

func headerOf(event events.LambdaFunctionURLRequest) http.Header {
	header := make(http.Header, len(event.Headers))
	for name, value := range event.Headers {
		header.Set(name, value)
	}
	if len(event.Cookies) > 0 {
		header.Set("Cookie", strings.Join(event.Cookies, "; "))
	}
	return header
}

// requestOf returns the request as net/http's server would have made it. Its
// Host names the function URL, so no link may be made from it.
func requestOf(ctx context.Context, event events.LambdaFunctionURLRequest, header http.Header) (*http.Request, error) {
	target := event.RawPath
	if event.RawQueryString != "" {
		target += "?" + event.RawQueryString
	}
	parsed, err := url.ParseRequestURI(target)
	if err != nil {
		return nil, errors.New("the request's path is malformed")
	}
	body := []byte(event.Body)
	if event.IsBase64Encoded {
		body, err = base64.StdEncoding.DecodeString(event.Body)
		if err != nil {
			return nil, errors.New("the request's body is malformed")
		}
	}
	r, err := http.NewRequestWithContext(ctx, event.RequestContext.HTTP.Method, "/", bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the request's method is malformed")
	}
	r.URL, r.RequestURI, r.Host, r.Header = parsed, target, header.Get("Host"), header
	header.Del("Host")
	return r, nil
}

// MaxBody is the largest body that fits, in base64 and beside its headers, in
// the 6 MiB that a function may return.
const MaxBody = (6<<20 - 32<<10) / 4 * 3

// response is an http.ResponseWriter that keeps the whole answer.
type response struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func newResponse() *response { return &response{header: http.Header{}} }

func (w *response) Header() http.Header { return w.header }

func (w *response) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }

func (w *response) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(p)
}

// event returns the answer to a request of the given method. The body is always
// base64, so that no signed byte depends on how Lambda treats text.
func (w *response) event(method string) events.LambdaFunctionURLResponse {
	if w.header.Get("Content-Type") == "" && w.body.Len() > 0 { // or Lambda calls it JSON
		w.header.Set("Content-Type", http.DetectContentType(w.body.Bytes()))
	}
	answer := events.LambdaFunctionURLResponse{
		StatusCode: cmp.Or(w.status, http.StatusOK), Headers: map[string]string{},
		Cookies: append([]string{}, w.header.Values("Set-Cookie")...),
	}
	w.header.Del("Set-Cookie")
	oneLine := strings.NewReplacer("\r", " ", "\n", " ")
	for name, values := range w.header {
		answer.Headers[name] = oneLine.Replace(strings.Join(values, ", "))
	}
	if method != http.MethodHead && w.body.Len() > 0 {
		answer.Body, answer.IsBase64Encoded = base64.StdEncoding.EncodeToString(w.body.Bytes()), true
	}
	return answer
}
