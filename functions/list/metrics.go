package list

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

// exporter serves /metrics, and keeps its text for as long as a snapshot of the list lasts.
type exporter struct {
	health   *healthReader
	log      *slog.Logger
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
	var text bytes.Buffer
	for _, family := range e.families(ctx) {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return nil, err
		}
	}
	e.text, e.readAt = text.Bytes(), e.now()
	return e.text, nil
}

// families leaves out what can't be read, since a broken master must still say what is wrong, and 0 would be untrue.
func (e *exporter) families(ctx context.Context) (families []*dto.MetricFamily) {
	current := e.health.current(ctx)
	if current.failure == "" {
		e.metrics.Flush(ctx) // otherwise it would be slow to fail, and lose the counts
	}
	for _, read := range []func(context.Context) ([]*dto.MetricFamily, error){e.listed, e.publishers, e.counters} {
		some, err := read(ctx)
		families = append(families, some...)
		if err != nil && !errors.Is(err, servers.ErrOutage) && current.failure == "" {
			e.log.Error("some metrics can't be read", "error", err)
			current.failure = health.CauseOfRead(err)
		}
	}
	build := gauge("master_build_info", "The master's version.", "version", map[string]int64{master.Version: 1})
	build.Metric[0].Label = append(build.Metric[0].Label,
		&dto.LabelPair{Name: new("protocol"), Value: new(strconv.Itoa(protocol.Version))})
	families = slices.Concat(families, healthGauges(current), []*dto.MetricFamily{build})
	return slices.DeleteFunc(families, func(f *dto.MetricFamily) bool { return len(f.Metric) == 0 })
}

func (e *exporter) listed(ctx context.Context) ([]*dto.MetricFamily, error) {
	snapshot, err := e.list.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	listed := map[string]int64{"true": 0, "false": 0}
	var players, games int64
	for i := range snapshot.Entries {
		entry := &snapshot.Entries[i]
		listed[strconv.FormatBool(entry.Reachable)]++
		if snapshot.Doubt(entry.ID) == "" {
			players += int64(entry.Players)
			games += oneIf(entry.InProgress)
		}
	}
	return []*dto.MetricFamily{
		gauge("master_servers", "Listed servers.", "reachable", listed),
		gauge("master_players", "Players on listed servers.", "", map[string]int64{"": players}),
		gauge("master_games", "Games in progress on listed servers.", "", map[string]int64{"": games}),
	}, nil
}

func (e *exporter) publishers(ctx context.Context) ([]*dto.MetricFamily, error) {
	counts, err := e.registry.CountPublishers(ctx)
	values := map[string]int64{}
	for status, count := range counts {
		values[string(status)] = int64(count)
	}
	return []*dto.MetricFamily{gauge("master_publishers", "Publishers, by status.", "status", values)}, err
}

func healthGauges(current condition) []*dto.MetricFamily {
	problems, ages, stale := map[string]int64{}, map[string]int64{}, map[string]int64{}
	for _, p := range health.Problems {
		problems[string(p.Cause)] = oneIf(p.Cause == current.failure)
	}
	problems[string(health.NoProber)] = oneIf(health.LacksProber(current.report.Pulses))
	for _, p := range current.report.Pulses {
		stale[p.Name] = oneIf(p.Stale)
		if p.Age != nil {
			ages[p.Name] = *p.Age
		}
	}
	return []*dto.MetricFamily{
		gauge("master_problem", "1 while the master has this problem.", "cause", problems),
		gauge("master_pulse_age_seconds", "Time since a prober or a job was last heard from.", "name", ages),
		gauge("master_pulse_stale", "1 if a prober or a job is overdue, or has never run.", "name", stale),
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func gauge(name, help, label string, values map[string]int64) *dto.MetricFamily {
	return family(name, help, dto.MetricType_GAUGE, label, values)
}

func (e *exporter) counters(ctx context.Context) (families []*dto.MetricFamily, err error) {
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
		{metrics.Probes, "Rounds of probes, by result.", []string{"ok", "failed"}},
		{metrics.ProbePackets, "Packets that the prober dropped, by reason.", []string{"malformed", "stray"}},
		{metrics.ProbeLeases, "Remote probers' results, by what became of them.", []string{"served", "rejected"}},
		{metrics.ListRequests, "Requests for the list or one server that reached the master.", []string{""}},
		{metrics.PeerRequests, "Peers' requests for this master's decisions.", []string{""}},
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
