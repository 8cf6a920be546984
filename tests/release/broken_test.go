//go:build full

package release

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/store/sqlite"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/tools"
)

func TestAMasterWhoseDiskIsFullSaysSo(t *testing.T) {
	inNetwork(t, func(*network) {
		const size = 4 << 20
		disk := t.TempDir()
		check(t, syscall.Mount("tmpfs", disk, "tmpfs", 0, fmt.Sprint("size=", size)))
		t.Cleanup(func() { check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
		path, filler := filepath.Join(disk, "master.db"), filepath.Join(disk, "filler")
		db, err := sqlite.Open(t.Context(), path, time.Now)
		check(t, err)
		defer db.Close()
		m := blackbox.New(t, blackbox.SQLite, "DB="+path)
		m.Binary = unpacked(t, "opence-master")
		m.Serve()
		m.CheckOutage(blackbox.Outage{
			Store: db, Cause: "disk_full", Words: "the database's disk is full",
			Begin: func() {
				if err := os.WriteFile(filler, make([]byte, size), 0o600); !errors.Is(err, syscall.ENOSPC) {
					t.Fatalf("filling the disk: %v", err)
				}
			},
			End: func() { check(t, os.Remove(filler)) },
		})
	})
}

// behindBareNginx checks a master behind an nginx that adds no header.
func behindBareNginx(t *testing.T, initFlags ...string) {
	inNetwork(t, func(n *network) {
		f := n.newFolder()
		f.create(append([]string{"init", "--public-url", "https://" + domain}, initFlags...)...)
		serve := f.Serve()
		settings := write(t, "nginx.conf", fmt.Sprintf(`user root; daemon off; master_process off; pid nginx.pid;
			events {} http { access_log off; client_body_temp_path temp; proxy_temp_path temp;
			fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
			server { listen 443 ssl; ssl_certificate %s; ssl_certificate_key %s;
			location / { proxy_pass http://127.0.0.1:8090; } } }`, n.certificate, n.key))
		dir := filepath.Dir(settings)
		blackbox.Start(t, dir, nil, tools.Find(t, "nginx"), "-p", dir, "-e", "stderr", "-c", settings)
		n.served()

		_, key := f.Publisher()
		c := client.New(f.line, key)
		c.HTTP = n.client()
		_, err := gamesim.NewGame(c, "main").Publish(t.Context())
		if err == nil || !strings.Contains(err.Error(), "X-Forwarded-For") {
			t.Errorf("a publish must be refused, with the header's name: %v", err)
		}
		got := f.Run("doctor", f.line.URL, f.line.Key.String())
		if got.Code != 1 || !regexp.MustCompile(`(?i)fail.*caller-address`).MatchString(got.Stdout) {
			t.Errorf("doctor: %+v", got)
		}
		serve.Await(`hides its callers.*X-Forwarded-For.*MASTER_TRUSTED_PROXIES`)
	})
}

func TestABareNginxIsReportedWhenItIsNamed(t *testing.T) {
	behindBareNginx(t, "--trusted-proxies", "127.0.0.1")
}

func TestABareNginxIsReportedWhenItIsNotNamed(t *testing.T) { behindBareNginx(t) }
