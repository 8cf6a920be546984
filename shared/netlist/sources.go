package netlist

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Source is one of the configured sources, and how fetching it has gone.
type Source struct {
	Name string `json:"name"` // its URL, less any part that may be secret
	Form Form   `json:"form"`
	Copy

	id, url string
	every   time.Duration
}

// Copy describes a source's last good copy, and any failure since.
type Copy struct {
	Fetched      int64  `json:"fetched"` // 0 if there is no copy
	Entries      int    `json:"entries"`
	Skipped      int    `json:"skipped"` // unreadable lines
	Content      blob   `json:"content,omitzero"`
	Failure      string `json:"failure,omitempty"`
	FailingSince int64  `json:"failing_since,omitempty"`
}

// copies is the one item that names every source's copy, by the source's id.
type copies map[string]Copy

var copiesKey = store.NetlistSource.Key("copies")

// sources returns the configured sources, each with its copy.
func (n *Netlist) sources(known copies) []Source {
	sources := []Source{}
	add := func(form Form, every time.Duration, addresses ...string) {
		for _, address := range addresses {
			id := digest([]byte(string(form) + " " + address))
			u, err := url.Parse(address)
			if address == "" || err != nil || slices.ContainsFunc(sources, func(s Source) bool { return s.id == id }) {
				continue
			}
			sources = append(sources, Source{
				Name: u.Scheme + "://" + u.Host + u.EscapedPath(), Form: form, Copy: known[id],
				id: id, url: address, every: every,
			})
		}
	}
	add(Systems, n.settings.Interval, n.settings.ASNURLs...)
	add(Table, n.settings.Interval, n.settings.IPToASNURL)
	add(Ranges, n.settings.Interval, n.settings.ListURLs...)
	add(Ranges, n.settings.TorInterval, n.settings.TorURL)
	return sources
}

// due reports whether to fetch the source. It says so a little early: otherwise a run
// that came a second too soon would put the fetch off for an hour.
func (s Source) due(now time.Time) bool {
	age := now.Sub(time.Unix(s.Fetched, 0)).Abs() // a copy from the future was dated by a wrong clock
	return s.Failure != "" || age >= s.every-min(s.every/10, 10*time.Minute)
}

// refresh fetches the sources that are due, or all, and forgets those no longer configured.
func (n *Netlist) refresh(ctx context.Context, all bool) error {
	known, err := store.Load[copies](ctx, n.store, copiesKey)
	if err != nil {
		return err
	}
	sources := n.sources(known.Value)
	fresh, errs := make([]*Copy, len(sources)), make([]error, len(sources))
	var fetches sync.WaitGroup
	for i, s := range sources {
		if all || s.due(n.now()) {
			fetches.Go(func() { fresh[i], errs[i] = n.fetchCopy(ctx, s) })
		}
	}
	fetches.Wait()
	err = store.Update(ctx, n.store, copiesKey, func(r store.Record[copies]) ([]store.Write, error) {
		// If another run has recorded a fetch meanwhile, keep that: ours may name a blob that it has deleted.
		next := copies{}
		for i, s := range sources {
			next[s.id] = r.Value[s.id]
			if fresh[i] != nil && r.Value[s.id] == s.Copy {
				next[s.id] = *fresh[i]
			}
		}
		r.Value = next
		return []store.Write{r.Put()}, nil
	})
	return errors.Join(errors.Join(errs...), err)
}

// fetchCopy fetches a source, and returns what to record of it. A source's failure goes
// into the Copy. An error means that the store failed, or that ctx ended.
func (n *Netlist) fetchCopy(ctx context.Context, s Source) (*Copy, error) {
	now := n.now().Unix()
	p, err := fetch(ctx, s.url, s.Form)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		s.Failure = protocol.Sanitize(err.Error(), 200)
		s.FailingSince = cmp.Or(s.FailingSince, now)
		n.log.Warn("a netlist source failed, and keeps any copy that it had", "source", s.Name, "error", s.Failure)
		return &s.Copy, nil
	}
	if p.skipped > 0 {
		n.log.Warn("a netlist source has lines that can't be read", "source", s.Name, "lines", p.skipped)
	}
	content, err := n.save(ctx, store.NetlistSource, p.entries, s.Content)
	if err != nil {
		return nil, err
	}
	return &Copy{Fetched: now, Entries: len(p.entries), Skipped: p.skipped, Content: content}, nil
}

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

func (m *limitedReader) Read(p []byte) (int, error) {
	n, err := m.r.Read(p)
	if n > 0 {
		m.last = p[n-1]
	}
	m.read += n
	if m.read > maxSourceBytes {
		return n, fmt.Errorf("it is over %d MB", maxSourceBytes>>20)
	}
	return n, err
}
