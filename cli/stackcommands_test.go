package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// intercept puts answer before the account. It gets each call's operation and body, and returns the
// body to pass on, or nil if it has answered.
func (a *account) intercept(answer func(w http.ResponseWriter, operation string, body []byte) []byte) {
	behind, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	if err != nil || behind.Host == "" {
		a.t.Fatalf("the account has no endpoint: %v", err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		if passed := answer(w, operation, body); passed != nil {
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(passed)), int64(len(passed))
			httputil.NewSingleHostReverseProxy(behind).ServeHTTP(w, r)
		}
	}))
	a.t.Cleanup(server.Close)
	a.t.Setenv("AWS_ENDPOINT_URL", server.URL)
}

func refuseWith(w http.ResponseWriter, code string) {
	w.WriteHeader(http.StatusBadRequest)
	fmt.Fprintf(w, `{"__type":%q}`, code)
}

func TestLogsShowsEveryPageAsTextEvenOfAMasterThatFailedToDeploy(t *testing.T) {
	a := newAccount(t)
	a.Set("/opence/eu/SETTINGS", "")
	start := time.Date(2026, 10, 19, 18, 0, 0, 0, time.UTC).UnixMilli()
	a.intercept(func(w http.ResponseWriter, _ string, body []byte) []byte {
		var in struct {
			LogGroupName, NextToken string
			StartTime               int64
		}
		switch err := json.Unmarshal(body, &in); {
		case err != nil || in.LogGroupName != "/opence/eu/functions":
			refuseWith(w, "ResourceNotFoundException")
		case in.StartTime > start:
			fmt.Fprint(w, `{}`)
		case in.NextToken == "":
			fmt.Fprintf(w, `{"events":[{"timestamp":%d,"message":"first\n"}],"nextToken":"more"}`, start)
		default:
			fmt.Fprintf(w, `{"events":[{"timestamp":%d,"message":"ERROR \u001b[2Jsecond"}]}`, start+1000)
		}
		return nil
	})
	said := a.want(0, "2026-10-19T18:00:00Z first\n2026-10-19T18:00:01Z ERROR", "",
		"--stack eu logs --since 2026-10-19t20:00:00+02:00")
	found := a.want(0, "second", "", "--stack eu logs --since 2026-10-19T18:00:00Z --search error")
	if strings.Contains(said, "\x1b") || strings.Contains(found, "first") {
		t.Errorf("it said %q, and found %q", said, found)
	}
	a.want(0, "no lines", "", "--stack eu logs")
	a.want(0, "", "", "--stack eu logs --since 7d")
	a.want(1, "no log /opence/eu/prober", "", "--stack eu logs prober")
	a.want(2, "must be a past time", "", "--stack eu logs --since yesterday")
	a.want(2, "give --stack", "", "logs")
}

func TestExportAtReadsTheRestoredTableAndAlwaysDeletesIt(t *testing.T) {
	const restored, command = "test-registry-at-1792432800", "--stack eu export-at 2026-10-19T18:00:00Z --out "
	a := newAccount(t)
	a.want(0, "pending", "", "--stack eu add-application --display-name Anna --public-key "+
		protocol.GenerateKey().Public().String())
	var refusal string
	var exists bool
	a.intercept(func(w http.ResponseWriter, operation string, body []byte) []byte {
		named := bytes.Contains(body, []byte(`"`+restored+`"`))
		switch {
		case operation == "RestoreTableToPointInTime" && refusal != "":
			refuseWith(w, refusal)
		case operation == "RestoreTableToPointInTime":
			exists = named && bytes.Contains(body, []byte(`"RestoreDateTime":1792432800`))
		case operation == "DeleteTable":
			exists = exists && !named
		case named && !exists:
			refuseWith(w, "ResourceNotFoundException")
		case operation == "DescribeTable" && named:
			fmt.Fprint(w, `{"Table":{"TableStatus":"ACTIVE"}}`)
		case operation == "Query" && bytes.Contains(body, []byte(`"test-registry"`)):
			fmt.Fprint(w, `{}`) // the present table has lost everything
		default:
			return bytes.ReplaceAll(body, []byte(restored), []byte("test-registry"))
		}
		return nil
	})
	for _, c := range []struct {
		refusal, out, says string
		code               int
	}{
		{"", "first.json", "1 application", 0},
		{"", "first.json", "exists", 1},
		{"", "absent/file.json", "writing absent", 1},
		{"TableAlreadyExistsException", "resumed.json", "1 application", 0},
		{"InvalidRestoreTimeException", "early.json", "no backup of 2026-10-19T18:00:00Z", 2},
	} {
		refusal, exists = c.refusal, c.refusal == "TableAlreadyExistsException"
		a.want(c.code, c.says, "", command+c.out)
		if exists {
			t.Errorf("%+v left the table behind", c)
		}
	}
}

func TestRekeyGivesAnOldMastersDecisionsToANewKey(t *testing.T) {
	old := newAccount(t)
	id := old.want(0, "pending", "", "--stack eu add-application --display-name Anna --public-key "+
		protocol.GenerateKey().Public().String())
	old.want(0, "approved", "", "--stack eu approve "+regexp.MustCompile(`a_\w+`).FindString(id))
	old.want(0, "exported", "", "--stack eu export --out old.json")
	text, err := os.ReadFile("old.json")
	saved := "\ufeff" + strings.ReplaceAll(string(text), "\n", "\r\n")
	if err != nil || os.WriteFile("old.json", []byte(saved), 0o600) != nil || os.WriteFile("cut.json", text[:99], 0o600) != nil {
		t.Fatal("the export can't be rewritten", err)
	}

	old.want(0, "key id", "", "keygen")
	old.want(1, "nothing was imported", "", "import old.json")
	old.want(1, "cut.json", "", "rekey cut.json --key master.key --out new.json")
	old.want(0, "wrote new.json", "", "rekey old.json --key master.key --out new.json")
	old.want(1, "exists", "", "rekey old.json --key master.key --out new.json")
	old.want(1, "already", "", "rekey new.json --key master.key --out again.json")
	old.want(0, "imported", "", "import new.json")
	old.want(0, "approved", "", "list-publishers")
}
