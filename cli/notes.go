package cli

import (
	"context"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

type noteCommands struct {
	Add    addNoteCmd    `cmd:"" help:"Add a note on a publisher, which only admins see."`
	List   listNotesCmd  `cmd:"" help:"List the notes on a publisher."`
	Remove removeNoteCmd `cmd:"" help:"Erase a note."`
}

type addNoteCmd struct {
	publisherArg
	Text string `arg:"" help:"Up to 1,000 characters, in quotes."`
}

func (addNoteCmd) Help() string {
	return examples(`opence-master note add p_kz3c5lb2xvq7mdpa "Warned about fake player counts"`)
}

func (c *addNoteCmd) Run(
	ctx context.Context, id protocol.PublisherID, reg *registry.Registry, actor audit.Actor, out *output,
) error {
	return out.printOutcome(reg.AddNote(ctx, actor, id, c.Text))
}

type listNotesCmd struct {
	publisherArg
	jsonFlag
}

func (listNotesCmd) Help() string { return examples("opence-master note list p_kz3c5lb2xvq7mdpa") }

func (c *listNotesCmd) Run(ctx context.Context, id protocol.PublisherID, reg *registry.Registry, out *output) error {
	notes, err := reg.Notes(ctx, id)
	if err != nil {
		return err
	}
	return table[registry.Note]{
		heading: []string{"ID", "WHEN", "BY", "NOTE"},
		cells:   func(n registry.Note) []string { return []string{n.ID, formatTime(n.Time), n.Author, n.Text} },
		empty:   "no notes",
	}.print(out, c.jsonFlag, notes)
}

type removeNoteCmd struct {
	publisherArg
	Note string `arg:"" help:"Its id, from note list."`
}

func (removeNoteCmd) Help() string {
	return examples("opence-master note remove p_kz3c5lb2xvq7mdpa q7mdx2")
}

func (c *removeNoteCmd) Run(
	ctx context.Context, id protocol.PublisherID, reg *registry.Registry, actor audit.Actor, out *output,
) error {
	return out.printOutcome(reg.RemoveNote(ctx, actor, id, c.Note))
}
