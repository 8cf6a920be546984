// Package cost works out the monthly bill on AWS from a simulated hour, in
// which the real handlers, jobs and prober run on a store that counts what
// DynamoDB would bill: make cost.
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
	freeTier      = flag.String("free-tier", "cloudfront", "which free tiers apply: none, cloudfront or all")
	baseMS        = flag.Float64("base-ms", 5, "milliseconds that an invocation takes, beside the next two")
	callMS        = flag.Float64("call-ms", 5, "milliseconds for each storage call")
	kilobyteMS    = flag.Float64("kb-ms", 0.2, "milliseconds for each kB read or answered")
	printing      = flag.Bool("print", false, "print the bills")
)

// goals are the most that a master should cost, in dollars a month.
var goals = map[setup]float64{{servers: 20}: 18, {servers: 512}: 150, {servers: 20, remote: true}: 7}

// setup is a master to bill.
type setup struct {
	servers int
	remote  bool // a remote prober, instead of the Fargate task
}

func (s setup) String() string {
	if s.remote {
		return fmt.Sprint(s.servers, ", remote")
	}
	return fmt.Sprint(s.servers, " servers")
}

func TestTheBillMeetsItsGoals(t *testing.T) {
	if *perPublisher < 1 || *listInstances < 1 || *edgeHits < 0 || *edgeHits > 1 ||
		!slices.Contains([]string{"none", "cloudfront", "all"}, *freeTier) {
		t.Fatal("-per-publisher and -list-instances are at least 1, -edge-hits is from 0 to 1, " +
			"and -free-tier is none, cloudfront or all")
	}
	var setups []setup
	for text := range strings.SplitSeq(*serverCounts, ",") {
		servers, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || servers < 1 {
			t.Fatalf("-servers has %q, which is no number of servers", text)
		}
		setups = append(setups, setup{servers: servers})
	}
	setups = append(setups, setup{servers: setups[0].servers, remote: true})

	defaults := true // the goals are for the default assumptions
	flag.Visit(func(f *flag.Flag) {
		defaults = defaults && (f.Name == "servers" || f.Name == "print" || strings.HasPrefix(f.Name, "test."))
	})
	bills := make([]bill, len(setups))
	for i, s := range setups {
		synctest.Test(t, func(t *testing.T) { bills[i] = price(s, simulateAnHour(t, s)) })
		if goal, set := goals[s]; set && defaults && bills[i].total() > goal {
			t.Errorf("%s: $%.2f a month, and the goal is $%.0f", s, bills[i].total(), goal)
		}
	}
	if *printing {
		printBills(setups, bills)
	}
}

func printBills(setups []setup, bills []bill) {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', tabwriter.AlignRight)
	row := func(name string, cell func(i int) string) {
		fmt.Fprintf(w, "%-28s\t", name)
		for i := range setups {
			fmt.Fprint(w, cell(i), "\t")
		}
		fmt.Fprintln(w)
	}
	row("Dollars a month", func(i int) string { return setups[i].String() })
	for line := range bills[0] {
		row(bills[0][line].item, func(i int) string { return fmt.Sprintf("%.2f", bills[i][line].dollars) })
	}
	row("Total", func(i int) string { return fmt.Sprintf("%.2f", bills[i].total()) })
	w.Flush()
	fmt.Println("\nAssuming these, which make cost ARGS='-fetches 5e6' changes:")
	flag.VisitAll(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") && f.Name != "print" {
			fmt.Printf("  %-26s %s\n", "-"+f.Name+" "+f.Value.String(), f.Usage)
		}
	})
}
