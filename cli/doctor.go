package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/opence-serverless/master/cli/doctor"
	"github.com/opence-serverless/master/shared/protocol"
)

type doctorCmd struct {
	masterArgs
	JSON     bool   `help:"Print JSON instead of text."`
	PlainURL string `help:"Where the master takes plain HTTP, if that isn't port 80 of its host." placeholder:"URL"`
}

func (doctorCmd) Help() string {
	return "It needs no settings and no credentials, signs with a key that it throws away, " +
		"and changes nothing but request counters. It exits 1 if a check fails.\n\n" + examples(
		"opence-master doctor https://master.example.org ed25519:3d40...",
		"opence-master doctor https://master.example.org:8443 ed25519:3d40... --plain-url http://master.example.org:8080")
}

func (c *doctorCmd) Run(ctx context.Context, out *output) error {
	line, err := c.parse()
	if err != nil {
		return err
	}
	d := doctor.New(line)
	if c.PlainURL != "" {
		d.PlainURL, err = protocol.ParseBaseURL(c.PlainURL)
		if err != nil || !strings.HasPrefix(d.PlainURL, "http://") {
			return usageError("--plain-url looks like http://master.example.org:8080")
		}
	}
	var results []doctor.Result
	counts := map[doctor.Status]int{}
	for result := range d.Examine(ctx) {
		results = append(results, result)
		counts[result.Status]++
		if c.JSON {
			continue
		}
		out.printf("%-7s %-15s %s", result.Status, result.Check, result.Detail)
		if result.Fix != "" {
			out.printf("%23s fix: %s", "", result.Fix)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if !c.JSON {
		out.printf("%d ok, %d with warnings, %d failed, %d skipped", counts[doctor.OK], counts[doctor.Warning],
			counts[doctor.Failed], counts[doctor.Skipped])
	} else if err := printJSON(out, results); err != nil {
		return err
	}
	if failed := counts[doctor.Failed]; failed > 0 {
		return fmt.Errorf("%d of %d checks failed", failed, len(results))
	}
	return nil
}
