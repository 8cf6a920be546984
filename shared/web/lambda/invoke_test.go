package lambda

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

func TestAJobIsStartedByASignedEventAndARefusalIsNamed(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if string(body) != JobEvent || r.Header.Get("X-Amz-Invocation-Type") != "Event" ||
			!strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/lambda/aws4_request") ||
			r.Header.Get("X-Amz-Security-Token") != "token" {
			t.Errorf("got %s with %v", body, r.Header)
		}
		if strings.Contains(r.URL.Path, "/busy/") {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		if r.URL.Path != "/2015-03-31/functions/standby/invocations" {
			w.Header().Set("X-Amzn-Errortype", "AccessDeniedException")
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	defer service.Close()
	c := aws.Config{
		Region: "eu-west-1", BaseEndpoint: &service.URL, HTTPClient: service.Client(),
		Credentials: credentials.NewStaticCredentialsProvider("id", "secret", "token"),
	}
	if err := jobStarter(c, "standby")(t.Context()); err != nil {
		t.Error(err)
	}
	if err := jobStarter(c, "busy")(t.Context()); !errors.Is(err, ErrThrottled) {
		t.Errorf("throttling gave %v", err)
	}
	if err := jobStarter(c, "other")(t.Context()); err == nil || !strings.Contains(err.Error(), "AccessDenied") {
		t.Errorf("a refusal gave %v", err)
	}
}
