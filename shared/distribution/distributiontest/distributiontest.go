// Package distributiontest is a stand-in for the calls that the ceiling makes to CloudFront, CloudWatch and SNS.
package distributiontest

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
)

// Metric names a metric of one resource.
type Metric struct {
	Region, Namespace, Name string
	Dimensions              string // as Name=Value, sorted, with commas between
}

// EdgeMetric returns a metric of a distribution.
func EdgeMetric(id, name string) Metric {
	return Metric{"us-east-1", "AWS/CloudFront", name, "DistributionId=" + id + ",Region=Global"}
}

// Point is what a metric counted in one minute.
type Point struct {
	Time             time.Time `cbor:"-"`
	Sum, SampleCount float64
}

// Mail is a message that was published to a topic.
type Mail struct{ Topic, Subject, Message string }

// Server is an http.Handler. It has one distribution, which answers to any id.
type Server struct {
	mu      sync.Mutex
	config  string
	version int
	points  map[Metric][]Point
	mails   []Mail
}

// Comment is the distribution's comment, which an update must keep.
const Comment = "<Comment>not to be lost</Comment>"

// New returns a server whose distribution is enabled.
func New() *Server {
	return &Server{points: map[Metric][]Point{}, config: `<DistributionConfig><CallerReference>r</CallerReference>` +
		Comment + `<Enabled>true</Enabled><Origins><Quantity>1</Quantity><Items><Origin><Id>o</Id>` +
		`<DomainName>origin.test</DomainName></Origin></Items></Origins><DefaultCacheBehavior>` +
		`<TargetOriginId>o</TargetOriginId><ViewerProtocolPolicy>allow-all</ViewerProtocolPolicy>` +
		`</DefaultCacheBehavior></DistributionConfig>`}
}

// Enabled reports whether the distribution is on.
func (s *Server) Enabled() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(s.config, "<Enabled>true<")
}

// SetEnabled changes the distribution, as the console or a deployment would.
func (s *Server) SetEnabled(enabled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.config = strings.Replace(s.config, fmt.Sprint("<Enabled>", !enabled), fmt.Sprint("<Enabled>", enabled), 1)
	s.version++
}

// Record adds a point to a metric.
func (s *Server) Record(m Metric, p Point) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.points[m] = append(s.points[m], p)
}

// TakeMail returns what was published since it was last called.
func (s *Server) TakeMail() []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.mails
	s.mails = nil
	return taken
}

var credentialScope = regexp.MustCompile(`Credential=[^/]+/\d+/([^/]+)/(\w+)/`)

// Scope returns the region and the service that a request is signed for.
func Scope(r *http.Request) (region, service string) {
	if scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		return scope[1], scope[2]
	}
	return "", ""
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch region, service := Scope(r); {
	case service == "cloudfront" && strings.HasSuffix(r.URL.Path, "/config"):
		s.serveConfig(w, r)
	case service == "monitoring" && strings.HasSuffix(r.URL.Path, "/GetMetricStatistics"):
		s.serveMetric(w, r, region)
	case service == "sns" && r.PostFormValue("Action") == "Publish":
		s.mails = append(s.mails, Mail{r.PostFormValue("TopicArn"), r.PostFormValue("Subject"), r.PostFormValue("Message")})
		fmt.Fprint(w, "<PublishResponse><PublishResult><MessageId>1</MessageId></PublishResult></PublishResponse>")
	default:
		http.Error(w, "the stand-in has no such call", http.StatusBadRequest)
	}
}

func (s *Server) serveConfig(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	switch {
	case r.Method == http.MethodGet:
		w.Header().Set("ETag", strconv.Itoa(s.version))
		fmt.Fprint(w, s.config)
	case r.Header.Get("If-Match") != strconv.Itoa(s.version):
		http.Error(w, "the distribution has changed", http.StatusPreconditionFailed)
	case err != nil || !strings.Contains(string(body), Comment):
		http.Error(w, "an update must hold the whole configuration", http.StatusBadRequest)
	default:
		s.config = string(body)
		s.version++
		fmt.Fprint(w, "<Distribution></Distribution>")
	}
}

func (s *Server) serveMetric(w http.ResponseWriter, r *http.Request, region string) {
	var in struct {
		Namespace, MetricName string
		Dimensions            []struct{ Name, Value string }
		StartTime, EndTime    time.Time
	}
	if err := cbor.NewDecoder(r.Body).Decode(&in); err != nil || !in.StartTime.Before(in.EndTime) {
		http.Error(w, fmt.Sprint("the request is malformed, or ends before it starts: ", err), http.StatusBadRequest)
		return
	}
	var dimensions []string
	for _, d := range in.Dimensions {
		dimensions = append(dimensions, d.Name+"="+d.Value)
	}
	slices.Sort(dimensions)
	out := struct{ Datapoints []Point }{[]Point{}}
	for _, p := range s.points[Metric{region, in.Namespace, in.MetricName, strings.Join(dimensions, ",")}] {
		if !p.Time.Before(in.StartTime) && p.Time.Before(in.EndTime) {
			out.Datapoints = append(out.Datapoints, p)
		}
	}
	w.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
	w.Header().Set("Content-Type", "application/cbor")
	_ = cbor.NewEncoder(w).Encode(out) // the client reports a failed write
}
