package cli

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/lookup"
	"github.com/opence-serverless/master/shared/servers/namerules"
)

type nameRuleCommands struct {
	Block   blockWordsCmd     `cmd:"" help:"Hide every server that shows a word or phrase."`
	Reserve reserveWordsCmd   `cmd:"" help:"Let only one publisher's servers show a word or phrase."`
	List    listNameRulesCmd  `cmd:"" help:"List the name rules."`
	Remove  removeNameRuleCmd `cmd:"" help:"Remove the rule for a word or phrase."`
}

// wordsOrFile is the words of one rule, or a list of them.
type wordsOrFile struct {
	Words string `arg:"" optional:"" help:"A word, or several in quotes."`
	File  string `help:"Read the words from this file, one rule on each line. Use - for standard input." placeholder:"FILE"`

	list namerules.List // set by prepare
}

func (w *wordsOrFile) prepare(_ context.Context, e *env) error {
	if (w.Words == "") == (w.File == "") {
		return usageError("give either the words or --file")
	}
	if w.File == "" {
		w.list.Words = []string{w.Words}
		return nil
	}
	source, err := e.openInput(w.File)
	if err != nil {
		return err
	}
	decoded := transform.NewReader(source, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, namerules.MaxListBytes+1))
	if err != nil {
		return err
	}
	w.list, err = namerules.ParseList(string(text))
	if warning := w.list.Warning(); err == nil && warning != "" {
		e.warnf("%s", warning)
	}
	return err
}

// newRuleFlags are the flags of a command that adds rules.
type newRuleFlags struct {
	reasonFlag
	DryRun bool `help:"Show the live servers that it would hide, and save nothing."`
	Yes    bool `help:"On a terminal, don't ask before hiding them."`
}

// add shows which live servers the rules would hide, and then saves them.
func (f newRuleFlags) add(
	ctx context.Context, all *servers.Servers, actor audit.Actor, term terminal, out *output, rules []namerules.Rule,
) error {
	preview, err := all.PreviewRules(ctx, rules)
	if err != nil {
		return err
	}
	if len(preview.Hides) > 0 {
		out.printf("This would hide:")
	}
	if len(preview.New) > 0 {
		err = table[servers.RuleBreaker]{
			heading: []string{"ID", "NAME", "PUBLISHER", "WORDS", "FOUND IN"},
			cells: func(b servers.RuleBreaker) []string {
				return []string{string(b.Server.ID), b.Server.Game.Name, b.PublisherName, b.Match.Words, b.Match.Field}
			},
			empty: "This would hide no live server.",
		}.print(out, jsonFlag{}, preview.Hides)
	}
	switch {
	case err != nil:
	case f.DryRun:
		out.printf("nothing was saved: %d of %d would be new rules", len(preview.New), len(rules))
		return nil
	case len(preview.Hides) > 0 && !f.Yes:
		err = term.confirm(ctx, "Save it?")
	}
	if err != nil {
		return err
	}
	return out.printOutcome(all.AddRules(ctx, actor, rules))
}

type blockWordsCmd struct {
	wordsOrFile
	newRuleFlags
}

func (blockWordsCmd) Help() string {
	return `A rule matches whole words, whatever their case, spacing, punctuation or look-alike digits: ` +
		`"toad" hides "T.0.A.D", but not "Toadstool Valley".` + "\n\n" +
		examples(`opence-master name-rule block toad --reason "No toads, please"`,
			`opence-master name-rule block --file words.txt --reason "Offensive name" --dry-run`)
}

func (c *blockWordsCmd) Run(
	ctx context.Context, all *servers.Servers, actor audit.Actor, term terminal, out *output,
) error {
	return c.add(ctx, all, actor, term, out, c.list.Rules(namerules.Rule{Reason: c.Reason}))
}

type reserveWordsCmd struct {
	Words     string `arg:"" help:"A word, or several in quotes."`
	Publisher string `arg:"" help:"The name or id of the publisher that may show them."`
	newRuleFlags
}

func (reserveWordsCmd) Help() string {
	return examples(`opence-master name-rule reserve "Gulch Club" p_kz3c5lb2xvq7mdpa`)
}

func (c *reserveWordsCmd) prepare(context.Context, *env) error {
	if c.Publisher == "" { // which would block the words for everyone
		return usageError("give the publisher that may show the words")
	}
	return nil
}

func (c *reserveWordsCmd) Run(
	ctx context.Context, names *lookup.Names, all *servers.Servers, actor audit.Actor, term terminal, out *output,
) error {
	id, err := names.Publisher(ctx, c.Publisher)
	if err != nil {
		return err
	}
	return c.add(ctx, all, actor, term, out, []namerules.Rule{{Words: c.Words, ReservedFor: id, Reason: c.Reason}})
}

type listNameRulesCmd struct{ jsonFlag }

func (listNameRulesCmd) Help() string { return examples("opence-master name-rule list") }

func (c *listNameRulesCmd) Run(ctx context.Context, all *servers.Servers, out *output) error {
	set, err := all.NameRules(ctx)
	if err != nil {
		return err
	}
	return table[namerules.Rule]{
		heading: []string{"WORDS", "RULE", "REASON"},
		cells: func(r namerules.Rule) []string {
			if r.ReservedFor != "" {
				return []string{r.Words, fmt.Sprint("reserved for ", r.ReservedFor), r.Reason}
			}
			return []string{r.Words, "blocked", r.Reason}
		},
		empty: "no name rules",
	}.print(out, c.jsonFlag, set.Sorted())
}

type removeNameRuleCmd struct{ wordsOrFile }

func (removeNameRuleCmd) Help() string {
	return examples("opence-master name-rule remove toad", "opence-master name-rule remove --file words.txt")
}

func (c *removeNameRuleCmd) Run(ctx context.Context, all *servers.Servers, actor audit.Actor, out *output) error {
	return out.printOutcome(all.RemoveRules(ctx, actor, c.list.Words))
}
