// Package htmltest is a small browser for tests. It keeps cookies, follows
// links and submits forms. It runs no script.
package htmltest

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
)

// Browser is one visitor. Any error of its own ends the test.
type Browser struct {
	Client     *http.Client
	BaseURL    string       // goes before the path that Open is given
	FormHeader http.Header  // is sent with each form
	Log        fmt.Stringer // the server's log, if a failure should show it

	t testing.TB
}

// NewBrowser returns a browser that has no cookies yet.
func NewBrowser(t testing.TB, transport http.RoundTripper) *Browser {
	jar, _ := cookiejar.New(nil) // it never fails without options
	return &Browser{Client: &http.Client{Jar: jar, Transport: transport}, t: t}
}

// Open gets the page at BaseURL + path.
func (b *Browser) Open(path string) Page {
	b.t.Helper()
	return b.Send(http.MethodGet, b.BaseURL+path, nil)
}

// Send makes a request, and returns the page that its redirects end at.
func (b *Browser) Send(method, target string, form url.Values) Page {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), method, target, strings.NewReader(form.Encode()))
	b.check(err)
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		maps.Copy(request.Header, b.FormHeader)
	}
	response, err := b.Client.Do(request)
	b.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	b.check(err)
	return Page{Response: response, Browser: b, HTML: string(body)}
}

func (b *Browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Transport makes a function an http.RoundTripper.
type Transport func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (send Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := send(request)
	if err == nil {
		response.Request = request // a handler called in process leaves it out
	}
	return response, err
}

// RequireNoStore returns a transport that fails the test for each answer that a cache may keep.
func RequireNoStore(t testing.TB, send Transport) Transport {
	return func(request *http.Request) (*http.Response, error) {
		response, err := send(request)
		if err != nil {
			return nil, err
		}
		if got := response.Header.Get("Cache-Control"); got != "no-store" {
			t.Errorf("%s %s has Cache-Control %q, want no-store", request.Method, request.URL.Path, got)
		}
		return response, nil
	}
}
