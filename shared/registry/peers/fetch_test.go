package peers

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

type failingTransport struct{ err error }

func (f failingTransport) RoundTrip(*http.Request) (*http.Response, error) { return nil, f.err }

func TestAPeerThatCannotBeReachedIsDescribedInPlainWords(t *testing.T) {
	for want, cause := range map[string]error{
		"its host name could not be looked up": &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host"}},
		"no connection could be made (connection refused)": &net.OpError{
			Op: "dial", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED),
		},
		"its certificate is not accepted": &tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}},
		"the connection broke":            io.EOF,
	} {
		r := &run{peer: protocol.Master{URL: "https://peer.test"}}
		r.Syncer = &Syncer{Key: protocol.GenerateKey(), Now: time.Now, Transport: failingTransport{cause}}
		if _, err := r.fetch(t.Context(), 0); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
