package load

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// certificate is a certificate and its key, in PEM.
type certificate struct{ Chain, Key []byte }

// loopbackCertificate is self-signed, with the kind of key that serve orders for a domain.
var loopbackCertificate = sync.OnceValue(func() *certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(0, 0, 90),
	}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return &certificate{
		Chain: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}),
		Key:   pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}),
	}
})

// clientTLS trusts that certificate. It resumes no session, and asks for the cheapest key exchange,
// so that the handshake hides as little as it can of the server's other work.
var clientTLS = sync.OnceValue(func() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(loopbackCertificate().Chain)
	return &tls.Config{RootCAs: roots, ServerName: "127.0.0.1", CurvePreferences: []tls.CurveID{tls.X25519}}
})

// tlsFlags make serve use that certificate.
func tlsFlags(b *testing.B) []string {
	dir, c := b.TempDir(), loopbackCertificate()
	chain, key := filepath.Join(dir, "chain.pem"), filepath.Join(dir, "key.pem")
	if err := errors.Join(os.WriteFile(chain, c.Chain, 0o600), os.WriteFile(key, c.Key, 0o600)); err != nil {
		b.Fatal(err)
	}
	return []string{"--tls-cert", chain, "--tls-key", key}
}
