//go:build full

package release

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/tools"
)

const (
	domain  = "master.example.org"
	acmeURL = "https://127.0.0.1:14000/dir"
)

// address is the domain's, inside the namespace. It isn't loopback, from which the master would take plain HTTP.
var address = netip.MustParseAddr("10.9.0.1")

// network is a network namespace with no way out, in which the domain leads to this machine and port 443 is free.
type network struct {
	t *testing.T
	// certificate and key are the files of a certificate for the domain and for loopback, which signs itself.
	certificate, key string
	// roots is a file of the certificates that programs trust.
	roots string
}

// inNetwork runs the calling test again in a namespace of its own, which needs no root, and there calls test.
func inNetwork(t *testing.T, test func(*network)) {
	if os.Getenv(distVariable) != "" {
		n := &network{t: t}
		n.makeCertificate()
		test(n)
		return
	}
	t.Parallel()
	unpacked(t, ".")
	hosts := write(t, "hosts", fmt.Sprintf("127.0.0.1 localhost\n%s %s\n", address, domain))
	const script = `ip link set lo up && ip address add "$1" dev lo && mount --bind "$2" /etc/hosts && shift 2 && exec "$@"`
	cmd := exec.Command(tools.Find(t, "unshare"), "--map-root-user", "--net", "--mount", "sh", "-c", script, "sh",
		address.String(), hosts, os.Args[0], "-test.v", "-test.timeout=5m", "-test.run=^"+t.Name()+"$")
	// Debian keeps ip and nginx where an ordinary user's PATH doesn't look.
	cmd.Env = append(os.Environ(), distVariable+"="+dist, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("in its namespace, which needs unprivileged user namespaces: %v\n%s", err, out)
	}
}

func (n *network) makeCertificate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(n.t, err)
	template := &x509.Certificate{
		DNSNames: []string{domain}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 90),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(n.t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(n.t, err)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
	n.certificate, n.roots = write(n.t, "fullchain.pem", text), write(n.t, "roots.pem", text)
	n.key = write(n.t, "privkey.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

// client returns a client that trusts the present roots, and makes a new connection for each request.
func (n *network) client() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(n.t, n.roots)))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	return &http.Client{Transport: transport, Timeout: 30 * time.Second}
}

// await waits until url answers 200, and returns the body and the certificate that it came with.
func (n *network) await(url string) (body []byte, served *x509.Certificate) {
	n.t.Helper()
	blackbox.Eventually(n.t, url+" answers", func() bool {
		response, err := n.client().Get(url)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
		served = response.TLS.PeerCertificates[0]
		return err == nil && response.StatusCode == http.StatusOK
	})
	return body, served
}

// served waits until the domain answers over HTTPS, and returns its certificate.
func (n *network) served() *x509.Certificate {
	n.t.Helper()
	_, certificate := n.await("https://" + domain + "/v1/servers")
	return certificate
}

// startPebble starts Let's Encrypt's test authority, and trusts its root. It really validates the domain, on port 443.
func (n *network) startPebble(life time.Duration) *blackbox.Process {
	settings := write(n.t, "pebble.json", fmt.Sprintf(`{"pebble": {
		"listenAddress": "127.0.0.1:14000", "managementListenAddress": "127.0.0.1:15000",
		"certificate": %q, "privateKey": %q, "httpPort": 80, "tlsPort": 443, "certificateValidityPeriod": %d}}`,
		n.certificate, n.key, int(life.Seconds())))
	pebble := blackbox.Start(n.t, filepath.Dir(settings), []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0"},
		tools.Find(n.t, "pebble"), "-config", settings)
	root, _ := n.await("https://127.0.0.1:15000/roots/0")
	n.await(acmeURL)
	check(n.t, os.WriteFile(n.roots, append([]byte(read(n.t, n.roots)), root...), 0o600))
	return pebble
}
