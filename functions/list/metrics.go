package list

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

// exporter serves /metrics, and keeps its text for as long as a snapshot of the list lasts.
type exporter struct {
	list     *list.Cache
	registry *registry.Registry
	metrics  *metrics.Recorder
	store    store.Store
	now      func() time.Time

	mu     sync.Mutex
	text   []byte
	readAt time.Time
}

func (e *exporter) serve(w http.ResponseWriter, r *http.Request) error {
	text, err := e.currentMetrics(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", api.ListCaching)
	api.Write(w, http.StatusOK, string(expfmt.NewFormat(expfmt.TypeTextPlain)), text)
	return nil
}

func (e *exporter) currentMetrics(ctx context.Context) ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.now().Sub(e.readAt).Abs() < list.MaxAge {
		return e.text, nil
	}
	gauges, err := e.gauges(ctx)
	if err != nil {
		return nil, err
	}
	counters, err := e.counters(ctx)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	for _, family := range slices.Concat(gauges, counters) {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return nil, err
		}
	}
	e.text, e.readAt = text.Bytes(), e.now()
	return e.text, nil
}

func (e *exporter) gauges(ctx context.Context) ([]*dto.MetricFamily, error) {
	snapshot, err := e.list.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	listed := map[string]int64{"true": 0, "false": 0}
	for i := range snapshot.Entries {
		listed[strconv.FormatBool(snapshot.Entries[i].Reachable)]++
	}
	all, err := e.registry.Publishers(ctx)
	if err != nil {
		return nil, err
	}
	publishers := map[string]int64{
		string(protocol.Approved): 0, string(protocol.Suspended): 0, string(protocol.Revoked): 0,
	}
	for _, p := range all {
		if status := e.registry.Standing(p).Status; status != "" {
			publishers[string(status)]++
		}
	}
	build := family("master_build_info", "The master's version.", dto.MetricType_GAUGE,
		"version", map[string]int64{master.Version: 1})
	build.Metric[0].Label = append(build.Metric[0].Label,
		&dto.LabelPair{Name: new("protocol"), Value: new(strconv.Itoa(protocol.Version))})
	return []*dto.MetricFamily{
		family("master_servers", "Listed servers.", dto.MetricType_GAUGE, "reachable", listed),
		family("master_publishers", "Publishers, by how they stand.", dto.MetricType_GAUGE, "status", publishers),
		build,
	}, nil
}

func (e *exporter) counters(ctx context.Context) (families []*dto.MetricFamily, err error) {
	e.metrics.Flush(ctx)
	totals, err := metrics.Totals(ctx, e.store)
	if err != nil {
		return nil, err
	}
	for _, c := range []struct {
		family metrics.Family
		help   string
		always []string // the results that show before anything is counted
	}{
		{metrics.Publishes, "Publishes and closes, by result: ok, or the error's code.", []string{"ok"}},
		{metrics.Probes, "Rounds of probes, by verdict.", []string{"ok", "failed"}},
		{metrics.ProbePackets, "Packets that the prober dropped, by why.", []string{"malformed", "stray"}},
		{metrics.ProbeLeases, "Remote probers' results, by what became of them.", []string{"served", "rejected"}},
		{metrics.ListRequests, "Requests for the list or one server that reached the master.", []string{""}},
		{metrics.PeerRequests, "Peers' requests for our words.", []string{""}},
	} {
		values := map[string]int64{}
		for _, result := range c.always {
			values[result] = 0
		}
		for series, total := range totals {
			if series.Family == c.family {
				values[series.Result] = total
			}
		}
		families = append(families, family(string(c.family), c.help, dto.MetricType_COUNTER, "result", values))
	}
	return families, nil
}

// family returns a metric for each value of one label. The empty value has no label.
func family(name, help string, kind dto.MetricType, label string, values map[string]int64) *dto.MetricFamily {
	f := &dto.MetricFamily{Name: &name, Help: &help, Type: &kind}
	for _, value := range slices.Sorted(maps.Keys(values)) {
		number := float64(values[value])
		metric := &dto.Metric{Gauge: &dto.Gauge{Value: &number}, Counter: &dto.Counter{Value: &number}}
		if value != "" {
			metric.Label = []*dto.LabelPair{{Name: &label, Value: &value}}
		}
		f.Metric = append(f.Metric, metric)
	}
	return f
}
