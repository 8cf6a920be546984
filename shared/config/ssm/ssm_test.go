package ssm_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsssm "github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/config/ssm/ssmtest"
)

func open(t *testing.T, handler http.Handler) *ssm.Vault {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	options := awsssm.Options{Region: "us-east-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}
	return ssm.New(awsssm.New(options), "eu")
}

func TestASecretIsStoredEncryptedAndCanBeReplacedAndRemoved(t *testing.T) {
	parameters := ssmtest.New()
	vault := open(t, parameters)
	for _, value := range []string{"first", "second", "", ""} {
		if err := vault.Put(t.Context(), config.ProberKey, value); err != nil {
			t.Fatal(err)
		}
		if got, err := vault.Get(t.Context(), config.ProberKey); got != value || err != nil {
			t.Errorf("after putting %q, got %q, %v", value, got, err)
		}
		if kind := parameters.Get("/opence/eu/PROBER_KEY").Type; value != "" && kind != "SecureString" {
			t.Errorf("the secret is a %q", kind)
		}
	}
}

func TestTheMastersKeyIsNeverReplacedOrRemoved(t *testing.T) {
	vault := open(t, ssmtest.New())
	if err := vault.Put(t.Context(), config.Key, "pinned"); err != nil {
		t.Fatal(err)
	}
	for _, value := range []string{"other", ""} {
		if vault.Put(t.Context(), config.Key, value) == nil {
			t.Errorf("putting %q was allowed", value)
		}
	}
	if got, _ := vault.Get(t.Context(), config.Key); got != "pinned" {
		t.Errorf("the key is now %q", got)
	}
}

func TestADeniedReadIsNotTakenForAnAbsentSetting(t *testing.T) {
	vault := open(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"__type":"AccessDeniedException"}`, http.StatusBadRequest)
	}))
	if _, err := vault.Get(t.Context(), config.Key); err == nil || !strings.Contains(err.Error(), "/opence/eu/KEY") {
		t.Errorf("got %v, want an error that names the parameter", err)
	}
}

func TestAStacksNameCannotReachAnotherPath(t *testing.T) {
	for name, valid := range map[ssm.Stack]bool{
		"main": true, "eu-2": true, "": false, "a/b": false, "a*": false, "2a": false, "a-": false, "a\n": false,
		"abcdefghijklmnopqrstuvwxy": false,
	} {
		if err := name.Check(); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}
