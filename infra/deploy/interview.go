package deploy

import (
	"fmt"
	"os"
	"strings"

	"github.com/opence-serverless/master/infra/settings"
)

// CreateSettings asks what a first deployment must know, and writes the settings file.
// profileRegion is the region of the operator's AWS profile, or "".
func CreateSettings(path, profileRegion string, terminal *Terminal) error {
	if terminal == nil {
		return fmt.Errorf("%s is missing, and there is no terminal to ask in: run \"make -C infra settings\", "+
			"and set alarm_email in the file that it writes", path)
	}
	fmt.Fprintf(terminal.out, "A few questions, to write %s. Press Enter to leave out an optional answer.\n\n", path)
	i := interview{terminal: terminal, draft: settings.Draft(settings.Template())}
	for _, ask := range []func() error{
		func() error { return i.askRegion(profileRegion) },
		func() error {
			return i.askField("Your e-mail address, for alarms. It is never shown", "stack", "alarm_email", required)
		},
		func() error {
			return i.askField("The master's name, for its pages (optional)", "master", "name", optional)
		},
		func() error {
			return i.askField("An e-mail address or URL where people can reach you. It is public (optional)",
				"master", "contact", optional)
		},
		i.askDomain,
	} {
		if err := ask(); err != nil {
			return fmt.Errorf("%s was not written: %w", path, err)
		}
	}
	if err := os.WriteFile(path, []byte(i.draft), 0o644); err != nil {
		return err
	}
	fmt.Fprintf(terminal.out, "\nWrote %s. It explains the other settings. Git ignores it, so keep a copy.\n\n", path)
	return nil
}

// interview is a settings file that is being filled in. Its draft is always valid.
type interview struct {
	terminal *Terminal
	draft    settings.Draft
}

type need bool

const (
	required need = true
	optional need = false
)

// take makes draft the interview's if it is valid, and otherwise says what is wrong with it.
func (i *interview) take(draft settings.Draft) bool {
	_, err := settings.Parse(string(draft))
	if err != nil {
		fmt.Fprintf(i.terminal.out, "  %v\n", err)
		return false
	}
	i.draft = draft
	return true
}

func (i *interview) askField(question, table, key string, needed need) error {
	for {
		answer, err := i.terminal.ask(question)
		if err != nil || answer == "" && needed == optional {
			return err
		}
		if answer != "" && i.take(i.draft.With(table, key, answer)) {
			return nil
		}
	}
}

func (i *interview) askRegion(profileRegion string) error {
	if profileRegion != "" && i.take(i.draft.With("stack", "region", profileRegion)) {
		return nil
	}
	return i.askField("The AWS region, such as us-east-2 or eu-north-1", "stack", "region", required)
}

func (i *interview) askDomain() error {
	fmt.Fprintln(i.terminal.out, "Players keep the master's URL, so a domain of your own is best. You can add one later.")
	for {
		domain, err := i.terminal.ask("The domain, such as master.example.org (optional)")
		if err != nil || domain == "" {
			return err
		}
		proof, err := i.terminal.ask("Its zone's id in Route 53, or the ARN of its certificate from ACM in us-east-1")
		if err != nil {
			return err
		}
		key := "hosted_zone_id"
		if strings.HasPrefix(strings.ToLower(proof), "arn:") {
			key = "certificate_arn"
		}
		if i.take(i.draft.With("stack", "domain", domain).With("stack", key, proof)) {
			return nil
		}
	}
}
