package discordtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord"
)

// witness keeps the failures that the stand-in reports.
type witness struct {
	testing.TB
	failures chan string
}

func (w witness) Errorf(format string, args ...any) { w.failures <- fmt.Sprintf(format, args...) }

func TestTheStandInRefusesWhatBreaksALimit(t *testing.T) {
	w := witness{t, make(chan string, 1)}
	d := New(w)
	c := discord.New(config.Discord{APIURL: d.URL, Guild: Guild}, d.Token)
	post := func(m discord.Message) func() error {
		return func() error {
			_, err := c.Post(t.Context(), Channel, "name", m)
			return err
		}
	}
	for want, send := range map[string]func() error{
		"content: 2001": post(discord.Message{Text: strings.Repeat("x", 2001)}),
		"is empty":      post(discord.Message{}),
		"custom_id: 101": post(discord.Message{
			Text: "x", Buttons: []discordgo.Button{{Label: "x", CustomID: strings.Repeat("x", 101)}},
		}),
		"field f: 1025": post(discord.Message{Embed: &discordgo.MessageEmbed{
			Fields: []*discordgo.MessageEmbedField{{Name: "f", Value: strings.Repeat("x", 1025)}},
		}}),
		"name: Apply": func() error {
			return c.SetCommands(t.Context(), discord.Application{ID: ApplicationID},
				[]discordgo.ApplicationCommand{{Name: "Apply", Description: "x"}})
		},
	} {
		if err := send(); discord.ErrorOf(err).Code != discordgo.ErrCodeInvalidFormBody {
			t.Fatalf("%s: got %v", want, err)
		}
		if failure := <-w.failures; !strings.Contains(failure, want) {
			t.Errorf("%q is not in %q", want, failure)
		}
	}
	if err := (&Message{Content: "x"}).check(); err == nil || !strings.Contains(err.Error(), "may ping") {
		t.Errorf("a message without allowed_mentions: %v", err)
	}
	form := Answer{Type: discordgo.InteractionResponseModal}
	if err := form.check(
		discordgo.InteractionModalSubmit,
		true,
	); err == nil ||
		!strings.Contains(err.Error(), "can't follow a form") {
		t.Errorf("a form after a form: %v", err)
	}
}
