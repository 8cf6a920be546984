package alarms

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/routes"
)

// ErrNowhere means that the master has neither a webhook nor a bot's channel.
var ErrNowhere = errors.New(`alarms reach nobody: store a webhook's URL with "opence-master secret set ALARM_WEBHOOK", ` +
	`or set up the Discord bot`)

// Sender sends an alarm to the webhook, or to the bot's channel if there is no webhook or it fails.
type Sender struct {
	Settings *config.Settings
	Secrets  *config.Secrets
}

func (s Sender) hasChannel() bool {
	return s.Settings.Discord.Enabled() && s.Settings.Discord.Channel != ""
}

// Check returns ErrNowhere if an alarm would reach nobody.
func (s Sender) Check(ctx context.Context) error {
	webhook, err := s.Secrets.Get(ctx, config.AlarmWebhook)
	if err == nil && webhook == "" && !s.hasChannel() {
		return ErrNowhere
	}
	return err
}

// Send sends an alarm once.
func (s Sender) Send(ctx context.Context, alarm routes.Alarm) error {
	text := fmt.Sprintf("Alarm %s on %s: %s. The master's log has the details, and docs/alarms.md says what to do.",
		alarm.Name, discord.Quote(s.Settings.Name), alarm.Message)
	webhook, err := s.Secrets.Get(ctx, config.AlarmWebhook)
	if webhook != "" {
		err = postWebhook(ctx, webhook, text)
		if err == nil {
			return nil
		}
	}
	if !s.hasChannel() {
		if err == nil {
			return ErrNowhere
		}
		return err
	}
	bot, botErr := discord.Open(ctx, s.Settings.Discord, s.Secrets)
	if botErr == nil {
		_, botErr = bot.Post(ctx, s.Settings.Discord.Channel, rand.Text(), discord.Message{Text: text})
	}
	if botErr != nil {
		return errors.Join(err, botErr)
	}
	return nil
}

// webhookBody has the text under Discord's name for it, and under Slack's.
type webhookBody struct {
	Content         string                           `json:"content"`
	Text            string                           `json:"text"`
	AllowedMentions discordgo.MessageAllowedMentions `json:"allowed_mentions"`
}

// postWebhook's errors never hold the URL, which is the secret.
func postWebhook(ctx context.Context, webhook, text string) error {
	body, err := json.Marshal(webhookBody{text, text, discord.Message{}.Body().AllowedMentions})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, webhook, bytes.NewReader(body))
	if err != nil {
		return errors.New("the stored ALARM_WEBHOOK is not a URL: set it again")
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect would turn the POST into a GET, which may succeed and show nothing.
	client := &http.Client{
		Timeout:       discord.CallTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return fmt.Errorf("calling the webhook: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered HTTP %d", response.StatusCode)
	}
	return nil
}
