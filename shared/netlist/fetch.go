package netlist

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/opence-serverless/master/shared/config"
)

const (
	fetchTimeout = time.Minute
	maxRedirects = 5
	// maxSourceBytes applies both before and after unpacking.
	maxSourceBytes = 128 << 20
)

var errTruncated = errors.New("it was cut off")

var fetcher = &http.Client{
	Timeout: fetchTimeout,
	CheckRedirect: func(next *http.Request, via []*http.Request) error {
		switch {
		case len(via) > maxRedirects:
			return errors.New("it redirects too many times")
		case !config.SecureURL(next.URL.String()) || next.URL.Scheme != "https" && via[len(via)-1].URL.Scheme == "https":
			return errors.New("it redirects to a URL that is not HTTPS")
		}
		return nil
	},
}

// fetch downloads and parses a source, gzipped or not, as a stream. Its errors
// don't repeat the URL, which may hold a token.
func fetch(ctx context.Context, address string, form Form) (parsed, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return parsed{}, errors.New("its URL is malformed")
	}
	request.Header.Set("User-Agent", "opence-master")
	response, err := fetcher.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return parsed{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return parsed{}, fmt.Errorf("it answered HTTP %d", response.StatusCode)
	}

	body := bufio.NewReader(&limitedReader{r: response.Body})
	text := &limitedReader{r: body}
	// Without a length, chunks or a checksum, a broken connection looks like the end.
	framed := response.ContentLength >= 0 || len(response.TransferEncoding) > 0 || response.ProtoMajor > 1 ||
		response.Uncompressed
	magic, err := body.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return parsed{}, errTruncated
	}
	if string(magic) == "\x1f\x8b" {
		text.r, err = gzip.NewReader(body)
		if err != nil {
			return parsed{}, fmt.Errorf("it can't be unpacked: %w", err)
		}
		framed = true
	}
	p, err := form.parse(text)
	if err == nil && !framed && text.last != '\n' {
		return parsed{}, errTruncated
	}
	return p, err
}

// limitedReader is a reader that fails past maxSourceBytes, and remembers its last byte.
type limitedReader struct {
	r    io.Reader
	read int
	last byte
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if n > 0 {
		l.last = p[n-1]
	}
	l.read += n
	if l.read > maxSourceBytes {
		return n, fmt.Errorf("it is over %d MB", maxSourceBytes>>20)
	}
	return n, err
}
