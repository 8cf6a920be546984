package cli

import (
	"context"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/servers/lookup"
	"github.com/opence-serverless/master/shared/store"
)

type auditCmd struct {
	jsonFlag
	Search string `arg:"" optional:"" help:"Show only entries with this text, such as an id or a name."`
	Limit  uint   `default:"50" help:"The most entries to show, or 0 for all."`
	Since  string `help:"Show none before this time in UTC, such as 2026-10-19, or this long ago, such as 7d." placeholder:"TIME"`
	Until  string `help:"Show none after this time." placeholder:"TIME"`

	period audit.Period // set by prepare
}

func (auditCmd) Help() string {
	return examples("opence-master audit", `opence-master audit "Gulch Club" --since 7d`,
		"opence-master audit --since 2026-10-01 --until 2026-10-19 --limit 0 --json")
}

func (c *auditCmd) prepare(context.Context, *env) (err error) {
	c.period, err = lookup.ParsePeriod(c.Since, c.Until, time.Now())
	if err != nil {
		return usageError("--" + err.Error())
	}
	return nil
}

func (c *auditCmd) Run(ctx context.Context, db store.Store, names *lookup.Names, out *output) error {
	filter := audit.Filter{Text: c.Search, Limit: int(c.Limit), Period: c.period, Names: names}
	entries, err := audit.Search(ctx, db, filter)
	if err != nil {
		return err
	}
	return table[audit.Entry]{
		heading: []string{"TIME", "WHO", "ACTION", "SUBJECT", "DETAIL", "NAME"},
		cells: func(a audit.Entry) []string {
			name := a.SubjectName
			if a.ServerName != "" {
				name += ": " + a.ServerName
			}
			return []string{formatTime(a.Time), a.Actor.String(), a.Action, a.Subject, a.Detail, name}
		},
		empty: "no decisions",
	}.print(out, c.jsonFlag, entries)
}
