package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/web/pagetext"
)

type pageCommands struct {
	ShowPage  showPageCmd  `cmd:"" help:"Print the wording of the privacy page or the terms, as Markdown."`
	SetPage   setPageCmd   `cmd:"" help:"Replace the wording of the privacy page or the terms."`
	ResetPage resetPageCmd `cmd:"" help:"Bring a page's standard wording back."`
}

// pageArg is the argument of a command about a page.
type pageArg struct {
	Page pagetext.Page `arg:"" enum:"privacy,terms" help:"privacy or terms."`
}

type showPageCmd struct{ pageArg }

func (showPageCmd) Help() string { return examples("opence-master show-page terms > terms.md") }

func (c *showPageCmd) Run(ctx context.Context, texts *pagetext.Texts, out *output) error {
	text, err := texts.Get(ctx, c.Page)
	if err != nil {
		return err
	}
	// This doesn't use printable, which would change tabs and no-break spaces in a file that is to be set again.
	_, err = io.WriteString(out.stdout, strings.Map(dropControl, text.Markdown))
	return err
}

// dropControl keeps control characters from the terminal. An imported text may have some, since Set never saw it.
func dropControl(r rune) rune {
	if pagetext.IsControl(r) {
		return -1
	}
	return r
}

type setPageCmd struct {
	pageArg
	File  string `arg:"" help:"A Markdown or plain text file, or - for standard input."`
	Alone bool   `help:"Show only your text, without the section that the master writes from its settings."`

	content []byte // set by prepare
}

func (setPageCmd) Help() string {
	return examples("opence-master set-page terms terms.md", "opence-master set-page privacy datenschutz.md --alone")
}

func (c *setPageCmd) prepare(_ context.Context, e *env) error {
	source, err := e.openInput(c.File)
	if err != nil {
		return err
	}
	c.content, err = io.ReadAll(io.LimitReader(source, pagetext.MaxBytes+1))
	return err
}

func (c *setPageCmd) Run(ctx context.Context, texts *pagetext.Texts, actor audit.Actor, out *output) error {
	changed, err := texts.Set(ctx, actor, c.Page, c.content, c.Alone)
	return out.printOutcome(c.outcome(changed, "your"), err)
}

type resetPageCmd struct{ pageArg }

func (resetPageCmd) Help() string {
	return "Your own wording is deleted: keep a copy with show-page.\n\n" + examples("opence-master reset-page terms")
}

func (c *resetPageCmd) Run(ctx context.Context, texts *pagetext.Texts, actor audit.Actor, out *output) error {
	changed, err := texts.Reset(ctx, actor, c.Page)
	return out.printOutcome(c.outcome(changed, "the standard"), err)
}

func (p pageArg) outcome(changed bool, whose string) audit.Outcome {
	since := "already"
	if changed {
		since = "now"
	}
	return audit.Outcome{Changed: changed, Summary: fmt.Sprintf("/%s %s has %s wording", p.Page, since, whose)}
}
