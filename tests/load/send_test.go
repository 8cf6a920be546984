package load

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// rawRequest returns a request as it is sent, so that sending it takes little CPU.
func rawRequest(r *http.Request) []byte {
	var text bytes.Buffer
	if err := r.Write(&text); err != nil {
		panic(err)
	}
	return text.Bytes()
}

const connections = 32

// sendAll sends count requests, 32 at a time, and returns how long they took.
// A connection is used again unless its request says "Connection: close".
func sendAll(b *testing.B, url string, count int, request func(i int) []byte) time.Duration {
	var next atomic.Int64
	var senders sync.WaitGroup
	start := time.Now()
	for range connections {
		senders.Go(func() {
			s := sender{url: url, reader: bufio.NewReaderSize(nil, 256<<10)}
			defer s.hangUp()
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				if status := s.send(request(i)); status/100 != 2 {
					b.Errorf("got %d for %.80q", status, request(i))
					return
				}
			}
		})
	}
	senders.Wait()
	return time.Since(start)
}

// sender sends one request at a time.
type sender struct {
	url    string
	reader *bufio.Reader
	conn   net.Conn
}

func (s *sender) send(request []byte) (status int) {
	if s.conn == nil {
		scheme, address, _ := strings.Cut(s.url, "://")
		s.conn = must((&net.Dialer{KeepAlive: -1}).Dial("tcp", address))
		if scheme == "https" {
			s.conn = tls.Client(s.conn, clientTLS())
		}
		s.reader.Reset(s.conn)
	}
	must(s.conn.Write(request))
	status = skipAnswer(s.reader)
	if bytes.Contains(request, []byte("\r\nConnection: close\r\n")) {
		s.hangUp()
	}
	return status
}

func (s *sender) hangUp() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}

// skipAnswer reads past an answer, and returns its status. It looks at no header
// but the length, since the sender shares the machine with what it measures.
func skipAnswer(reader *bufio.Reader) (status int) {
	status, length := must(strconv.Atoi(string(must(reader.ReadSlice('\n'))[len("HTTP/1.1 "):][:3]))), 0
	for line := must(reader.ReadSlice('\n')); len(line) > len("\r\n"); line = must(reader.ReadSlice('\n')) {
		if value, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found {
			length = must(strconv.Atoi(string(bytes.TrimSpace(value))))
		}
	}
	must(reader.Discard(length))
	return status
}
