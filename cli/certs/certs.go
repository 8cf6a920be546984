// Package certs keeps serve's HTTPS certificate current, from two files or from a certificate authority.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
)

const (
	checkEvery = 20 * time.Second
	// retryACMEAfter keeps under Let's Encrypt's limit of five failed validations an hour.
	retryACMEAfter = 15 * time.Minute
	// alarmEvery is the time between two log lines about a problem that lasts.
	alarmEvery = 10 * time.Minute
)

// Keeper holds the certificate that is served. A handshake never waits for a file or an authority.
type Keeper struct {
	current    atomic.Pointer[tls.Certificate]
	load       func() (*tls.Certificate, error)
	retryAfter time.Duration
	challenges *tls.Config // answers the authority's validation; nil with files
}

// New returns the keeper for settings that serve TLS. Certificate files must be usable at once.
func New(s *config.Settings) (*Keeper, error) {
	if s.Domain != "" {
		return fromACME(s)
	}
	k := &Keeper{retryAfter: checkEvery, load: func() (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
		return &certificate, err
	}}
	certificate, err := k.load()
	if err != nil {
		return nil, &config.Error{Setting: config.TLSCert, Problem: "and MASTER_TLS_KEY can't be used: " + err.Error()}
	}
	k.current.Store(certificate)
	return k, nil
}

func fromACME(s *config.Settings) (*Keeper, error) {
	// autocert ignores a cache that it can't write, and would order a new certificate at each start.
	if err := os.MkdirAll(s.ACMEFolder(), 0o700); err != nil {
		return nil, fmt.Errorf("making the folder for the certificate: %w", err)
	}
	manager := &autocert.Manager{
		Prompt: autocert.AcceptTOS, Cache: autocert.DirCache(s.ACMEFolder()),
		HostPolicy: autocert.HostWhitelist(s.Domain), Client: &acme.Client{DirectoryURL: s.ACMEURL},
	}
	// Only this hello orders a certificate, so callers can't use up the authority's limits. The manager renews it.
	hello := &tls.ClientHelloInfo{ServerName: s.Domain, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}}
	return &Keeper{
		retryAfter: retryACMEAfter,
		challenges: &tls.Config{GetCertificate: manager.GetCertificate, NextProtos: []string{acme.ALPNProto}},
		load: func() (*tls.Certificate, error) {
			certificate, err := manager.GetCertificate(hello)
			if err != nil {
				return nil, fmt.Errorf("%s must lead to this machine, with port 443 open: %w", s.Domain, err)
			}
			return certificate, nil
		},
	}, nil
}

// TLSConfig returns the configuration of a listener that serves the current certificate.
func (k *Keeper) TLSConfig() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		// Small first records help a browser to begin a long page. The game can use only the whole list.
		DynamicRecordSizingDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if certificate := k.current.Load(); certificate != nil {
				return certificate, nil
			}
			return nil, errors.New("the master has no certificate yet")
		},
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if slices.Equal(hello.SupportedProtos, []string{acme.ALPNProto}) {
				return k.challenges, nil
			}
			return nil, nil
		},
	}
}

// Run keeps the certificate current until ctx ends, and checks at once on each signal from reload.
// It may return minutes late, because an order from the authority can't be cancelled.
func (k *Keeper) Run(ctx context.Context, log *slog.Logger, reload <-chan os.Signal) {
	var lastAlarm time.Time
	failedBefore := false
	for {
		err := k.refresh(log)
		wait := checkEvery
		if err != nil {
			wait = k.retryAfter
		}
		served := k.current.Load()
		// A renewal replaces two files, so one failure may only have come between them.
		problem := err
		if served != nil && (err == nil || !failedBefore) {
			problem = CheckExpiry(served.Leaf, time.Now())
		}
		failedBefore = err != nil
		if problem != nil && time.Since(lastAlarm) >= alarmEvery {
			log.Error(routes.BadCertificate.Message, "error", problem)
			lastAlarm = time.Now()
		}
		select {
		case <-time.After(wait):
		case <-reload:
		case <-ctx.Done():
			return
		}
	}
}

// refresh serves the newest certificate. After an error, the one before it is still served.
func (k *Keeper) refresh(log *slog.Logger) error {
	next, err := k.load()
	if err != nil {
		return err
	}
	if before := k.current.Swap(next); before == nil || !before.Leaf.Equal(next.Leaf) {
		log.Info("serving a certificate", "names", next.Leaf.DNSNames, "until", next.Leaf.NotAfter.UTC())
	}
	return nil
}

// CheckExpiry returns an error for a certificate that should have been renewed by now. That is two weeks before
// its end, or less for a short-lived one: tools renew when a third of the life is left.
func CheckExpiry(leaf *x509.Certificate, now time.Time) error {
	margin := min(14*24*time.Hour, leaf.NotAfter.Sub(leaf.NotBefore)/6)
	end := protocol.FormatTime(leaf.NotAfter.Unix())
	switch left := leaf.NotAfter.Sub(now); {
	case left < 0:
		return errors.New("the certificate expired at " + end)
	case left < margin:
		return errors.New("the certificate expires at " + end + ", and has not been renewed")
	}
	return nil
}
