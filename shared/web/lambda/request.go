package lambda

import (
	"bytes"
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
