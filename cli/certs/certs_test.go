package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/routes"
)

const day = 24 * time.Hour

// files is a keeper that runs on two files.
type files struct {
	t        *testing.T
	settings *config.Settings
	keeper   *Keeper
	reload   chan os.Signal

	mu  sync.Mutex
	log strings.Builder
}

func start(t *testing.T) *files {
	dir := t.TempDir()
	f := &files{t: t, reload: make(chan os.Signal)}
	f.settings = &config.Settings{TLSCert: filepath.Join(dir, "cert"), TLSKey: filepath.Join(dir, "key")}
	f.issue("first")
	var err error
	f.keeper, err = New(f.settings)
	if err != nil {
		t.Fatal(err)
	}
	go f.keeper.Run(t.Context(), slog.New(slog.NewTextHandler(f, nil)), f.reload)
	synctest.Wait()
	return f
}

func (f *files) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *files) alarms() int {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(f.log.String(), routes.BadCertificate.Message)
}

// issue writes a certificate that has 15 of its 90 days left.
func (f *files) issue(name string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		DNSNames: []string{name}, NotBefore: time.Now().Add(-75 * day), NotAfter: time.Now().Add(15 * day),
	}
	der, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	err := errors.Join(certErr, keyErr,
		os.WriteFile(f.settings.TLSCert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600),
		os.WriteFile(f.settings.TLSKey, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *files) serves(name string) {
	f.t.Helper()
	synctest.Wait()
	served, err := f.keeper.TLSConfig().GetCertificate(nil)
	if err != nil || served.Leaf.DNSNames[0] != name {
		f.t.Fatalf("the %s certificate is not served: %v", name, err)
	}
}

func TestChangedFilesAreServedWithinAMinuteOrAtASignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t)
		f.issue("second")
		f.serves("first")
		time.Sleep(time.Minute)
		f.serves("second")
		f.issue("third")
		f.reload <- syscall.SIGHUP
		f.serves("third")
		if f.alarms() != 0 {
			t.Errorf("the log is %s", &f.log)
		}
	})
}

func TestBrokenFilesLeaveTheOldCertificateAndRaiseAnAlarmIfTheyLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t)
		if err := os.Truncate(f.settings.TLSKey, 10); err != nil {
			t.Fatal(err)
		}
		time.Sleep(checkEvery)
		if f.alarms() != 0 {
			t.Error("one failure raised an alarm")
		}
		time.Sleep(5 * time.Minute)
		f.serves("first")
		if f.alarms() != 1 {
			t.Errorf("the log is %s", &f.log)
		}
	})
}

func TestACertificateThatIsNotRenewedRaisesAnAlarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t)
		time.Sleep(day - time.Minute)
		before := f.alarms()
		time.Sleep(2 * time.Minute)
		if before != 0 || f.alarms() != 1 {
			t.Errorf("the log is %s", &f.log)
		}
	})
}

func TestAShortLivedCertificateIsLateOnlyPastItsUsualRenewal(t *testing.T) {
	now := time.Now()
	for left, late := range map[time.Duration]bool{2 * day: false, day / 2: true, -time.Second: true} {
		leaf := &x509.Certificate{NotBefore: now.Add(left - 6*day), NotAfter: now.Add(left)}
		if err := CheckExpiry(leaf, now); (err != nil) != late {
			t.Errorf("with %s left: %v", left, err)
		}
	}
}
