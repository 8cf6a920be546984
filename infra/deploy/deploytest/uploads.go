package deploytest

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/opence-serverless/master/infra/assets"
)

// registryToken is "AWS:secret", in base64.
const registryToken = "QVdTOnNlY3JldA=="

// isBootstrapped reports whether the CDK's bucket and repository exist.
func (a *Account) isBootstrapped() bool { return a.Parameters.Get(BootstrapVersion).Value != "" }

// newRegistry returns ECR, which has only the repository that cdk bootstrap makes.
func (a *Account) newRegistry() http.Handler {
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		repository := "/v2/" + assets.Repository(AccountID, a.PinnedTo)
		switch {
		case r.Header.Get("Authorization") != "Basic "+registryToken:
			w.Header().Set("WWW-Authenticate", `Basic realm="ecr"`)
			w.WriteHeader(http.StatusUnauthorized)
		case !a.isBootstrapped() || !strings.HasPrefix(r.URL.Path, repository):
			http.Error(w, `{"errors":[{"code":"NAME_UNKNOWN"}]}`, http.StatusNotFound)
		default:
			if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") {
				a.mu.Lock()
				a.noteChange("pushed an image")
				a.mu.Unlock()
			}
			images.ServeHTTP(w, r)
		}
	})
}

// HasImage reports whether ECR holds the image with a digest, such as sha256:….
func (a *Account) HasImage(region, digest string) bool {
	r := httptest.NewRequest(http.MethodHead, "/v2/"+assets.Repository(AccountID, region)+"/manifests/"+digest, nil)
	r.Header.Set("Authorization", "Basic "+registryToken)
	w := httptest.NewRecorder()
	a.registry.Config.Handler.ServeHTTP(w, r)
	return w.Code == http.StatusOK
}

// s3 keeps objects by their paths: /bucket/key.
func (a *Account) s3(c call) bool {
	query := c.URL.Query()
	switch {
	case !a.isBootstrapped():
		c.refuse("NoSuchBucket", "The specified bucket does not exist")
	case query.Has("location"):
		fmt.Fprintf(c.w, "<LocationConstraint>%s</LocationConstraint>", c.region)
	case query.Has("encryption"):
		fmt.Fprint(c.w, "<ServerSideEncryptionConfiguration/>")
	case query.Has("list-type"):
		found := ""
		if object, exists := a.objects[strings.TrimSuffix(c.URL.Path, "/")+"/"+query.Get("prefix")]; exists {
			found = fmt.Sprintf("<Contents><Key>%s</Key><Size>%d</Size></Contents>", query.Get("prefix"), len(object))
		}
		fmt.Fprintf(c.w, "<ListBucketResult>%s</ListBucketResult>", found)
	case query.Has("uploads"):
		fmt.Fprint(c.w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
	case c.Method == http.MethodPut:
		content, err := io.ReadAll(c.Body)
		if err != nil {
			a.t.Errorf("uploading %s: %v", c.URL.Path, err)
		}
		a.objects[c.URL.Path+query.Get("partNumber")] = content
		a.noteChange("uploaded %s", c.URL.Path)
		c.w.Header().Set("ETag", `"unchecked"`)
	case query.Has("uploadId"):
		for part := 1; a.objects[fmt.Sprint(c.URL.Path, part)] != nil; part++ {
			a.objects[c.URL.Path] = append(a.objects[c.URL.Path], a.objects[fmt.Sprint(c.URL.Path, part)]...)
		}
		fmt.Fprint(c.w, "<CompleteMultipartUploadResult/>")
	default:
		return false
	}
	return true
}
