// Package cost runs the real handlers, jobs and prober in simulated time, on a store that counts what DynamoDB
// would bill. From that it works out the monthly bill on AWS (make cost), and tries the provisioned capacity.
package cost

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"text/tabwriter"
	"time"

	"github.com/opence-serverless/master/shared/routes"
)

// The assumptions.
var (
	serverCounts  = flag.String("servers", "20", "the numbers of servers to bill, split by commas")
	perPublisher  = flag.Int("per-publisher", 4, "servers of each publisher, all at one address")
	restarts      = flag.Float64("restarts", 1, "restarts of each server a day")
	fetches       = flag.Float64("fetches", 1e6, "fetches of the list a month")
	gzipped       = flag.Bool("gzip", false, "whether the list is fetched gzipped")
	edgeHits      = flag.Float64("edge-hits", 0, "the share of those fetches that the edge's cache answers")
	listInstances = flag.Int("list-instances", 1, "warm instances of the list function")
	freeTier      = flag.String("free-tier", "all", "which of the tiers that are always free apply: none, cloudfront or all")
	onDemand      = flag.Bool("on-demand", false, "whether the stack has provisioned = false")
	baseMS        = flag.Float64("base-ms", 5, "milliseconds that an invocation takes, beside the next two")
	callMS        = flag.Float64("call-ms", 5, "milliseconds for each storage call")
	kilobyteMS    = flag.Float64("kb-ms", 0.2, "milliseconds for each kB read or answered")
	printing      = flag.Bool("print", false, "print the bills")
)

// goals are the most that an idle master should cost, in dollars a month.
var goals = map[proberKind]map[int]float64{
	task:   {20: 8, 100: 12, 512: 82},
	noTask: {20: 2, 100: 6, 512: 76},
}

func parseCounts(t *testing.T, list string) (counts []int) {
	for text := range strings.SplitSeq(list, ",") {
		servers, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || servers < 1 {
			t.Fatalf("%q is no number of servers", text)
		}
		counts = append(counts, servers)
	}
	return counts
}

// simulate runs a master until it is steady, and then returns what it uses in the given time.
func simulate(t *testing.T, s setup, warmUp, duration time.Duration) (h hour) {
	s.onDemand, s.instances = *onDemand, map[string]int{routes.List.Name: *listInstances}
	synctest.Test(t, func(t *testing.T) {
		d := deploy(t, s)
		fleet := d.startServers(0, s.servers, heartbeatInterval)
		d.startPlayers(*fetches)
		time.Sleep(warmUp)
		d.usage.take()
		h = hour{setup: s, settings: d.Settings}
		logged := len(d.Logged.String())
		for range duration / time.Minute {
			time.Sleep(time.Minute)
			wanted := d.table.wanted(time.Now())
			h.capacity = units{max(h.capacity.reads, wanted.reads), max(h.capacity.writes, wanted.writes)}
		}
		h.meters, h.logBytes = d.usage.take(), float64(len(d.Logged.String())-logged)
		reachable := slices.DeleteFunc(fleet, func(s *server) bool { return s.firewalled })
		if listed := len(d.Listed()); listed != len(reachable) {
			t.Errorf("%d of %d servers are listed\n%s", listed, len(reachable), d.Logged)
		}
	})
	return h
}

func TestTheBillMeetsItsGoals(t *testing.T) {
	t.Parallel()
	if *perPublisher < 1 || *listInstances < 1 || *edgeHits < 0 || *edgeHits > 1 ||
		!slices.Contains([]string{"none", "cloudfront", "all"}, *freeTier) {
		t.Fatal("-per-publisher and -list-instances are at least 1, -edge-hits is from 0 to 1, " +
			"and -free-tier is none, cloudfront or all")
	}
	defaults := true // the goals are for the default assumptions
	flag.Visit(func(f *flag.Flag) {
		defaults = defaults && (f.Name == "servers" || f.Name == "print" || strings.HasPrefix(f.Name, "test."))
	})
	counts := parseCounts(t, *serverCounts)
	workloads := []bool{false}
	if *printing {
		workloads = append(workloads, true) // the lively one has no goal
	}
	for _, lively := range workloads {
		var hours []hour
		for _, kind := range []proberKind{task, noTask, remote} {
			for i, servers := range counts {
				if kind != remote || i == 0 && !lively && *printing {
					hours = append(hours, simulate(t, setup{servers: servers, prober: kind, lively: lively},
						10*time.Minute, time.Hour))
				}
			}
		}
		for _, h := range hours {
			if goal, set := goals[h.prober][h.servers]; set && defaults && !lively {
				if total := h.bill(*freeTier).total(); total > goal {
					t.Errorf("%d servers, %s: $%.2f a month, and the goal is $%.0f", h.servers, h.prober, total, goal)
				}
			}
		}
		if *printing {
			printBills(hours)
		}
	}
	if *printing {
		printAssumptions()
	}
}

func printBills(hours []hour) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', tabwriter.AlignRight)
	row := func(name string, cell func(hour) string) {
		fmt.Fprintf(w, "%-28s\t", name)
		for _, h := range hours {
			fmt.Fprint(w, cell(h), "\t")
		}
		fmt.Fprintln(w)
	}
	dollars := func(name string, amount func(hour) float64) {
		row(name, func(h hour) string { return fmt.Sprintf("%.2f", amount(h)) })
	}
	title := "Idle, dollars a month"
	if hours[0].lively {
		title = "Lively, dollars a month"
	}
	row(title, func(h hour) string { return fmt.Sprint(h.servers, ", ", h.prober) })
	for i, line := range hours[0].bill(*freeTier) {
		dollars(line.item, func(h hour) float64 { return h.bill(*freeTier)[i].dollars })
	}
	dollars("Total", func(h hour) float64 { return h.bill(*freeTier).total() })
	dollars("Total with no free tier", func(h hour) float64 { return h.bill("none").total() })
	dollars("A day, against daily_cap", func(h hour) float64 { return 24 * h.usage().Dollars() })
	if !*onDemand {
		row("Read, write units", func(h hour) string { return fmt.Sprint(h.capacity.reads, ", ", h.capacity.writes) })
	}
	w.Flush()
	fmt.Println()
}

func printAssumptions() {
	fmt.Println("Assuming these, which make cost ARGS='-fetches 5e6' changes:")
	flag.VisitAll(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") && !slices.Contains([]string{"print", "fleets", "burst"}, f.Name) {
			fmt.Printf("  %-26s %s\n", "-"+f.Name+" "+f.Value.String(), f.Usage)
		}
	})
}
