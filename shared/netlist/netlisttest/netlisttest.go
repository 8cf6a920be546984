// Package netlisttest stands in, on loopback, for the netlist's sources.
package netlisttest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/protocol"
)

// The paths of the sources.
const (
	Systems = "/asn.txt"
	Table   = "/ip2asn-v4.tsv.gz"
	List    = "/ipv4.txt"
	Tor     = "/exits"
)

// Listed is the netlist that the initial sources and the default rule give.
const Listed = "1.0.0.0/24 5.0.0.0/16 45.0.0.0/12 185.220.101.7"

// Sources is a server of one source of each sort.
type Sources struct {
	URL string

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	fetches  map[string]int
}

// New starts the server, which stops with the test.
func New(t testing.TB) *Sources {
	s := &Sources{handlers: map[string]http.HandlerFunc{}, fetches: map[string]int{}}
	s.Set(Systems, "AS64500 # a host\n")
	s.Set(Table, Gzip("1.0.0.0\t1.0.0.255\t13335\tUS\tCLOUDFLARENET\n1.0.1.0\t1.0.3.255\t0\tNone\tNot routed\n"+
		"5.0.0.0\t5.0.255.255\t64500\tDE\tHOST\n6.0.0.0\t6.0.0.255\t64501\tFR\tHOMES\n"+
		"45.1.0.0\t45.1.255.255\t64502\tNL\tCAMPUS\n"))
	s.Set(List, "45.0.0.0/12\n")
	s.Set(Tor, "185.220.101.7\n")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		handler := s.handlers[r.URL.Path]
		s.fetches[r.URL.Path]++
		s.mu.Unlock()
		if handler == nil {
			handler = http.NotFound
		}
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Settings force the netlist on, and point every source here. Each is NAME=value without MASTER_.
func (s *Sources) Settings() []string {
	return []string{"NETLIST=on", "NETLIST_ASN_URLS=" + s.URL + Systems, "NETLIST_IPTOASN_URL=" + s.URL + Table,
		"NETLIST_LIST_URLS=" + s.URL + List, "NETLIST_TOR_URL=" + s.URL + Tor}
}

// Set serves a body at a path.
func (s *Sources) Set(path, body string) {
	s.Handle(path, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, body) // the master hangs up on some
	})
}

// Handle leaves a path to a handler or, with nil, removes it.
func (s *Sources) Handle(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
}

// Fetches returns how often a path has been asked for.
func (s *Sources) Fetches(path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fetches[path]
}

// Gzip returns text compressed.
func Gzip(text string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	_, _ = io.WriteString(w, text)                       // a buffer takes everything
	_ = w.Close()
	return packed.String()
}

// Scattered returns a list of n addresses, of which no two touch, from a routable one on.
func Scattered(from protocol.IPv4, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintln(&text, from+protocol.IPv4(2*i))
	}
	return text.String()
}

// Format returns a netlist's ranges in the form of Listed.
func Format(list protocol.Netlist) string {
	texts := make([]string, len(list.Ranges))
	for i, r := range list.Ranges {
		texts[i] = netlist.Target{Range: r}.String()
	}
	return strings.Join(texts, " ")
}
