// Package pagetext keeps the wording of the privacy page and the terms, which
// an operator may replace. It is in the store, because a master on AWS has no files.
package pagetext

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Page is a page whose wording can be replaced.
type Page string

// The pages.
const (
	Privacy Page = "privacy"
	Terms   Page = "terms"
)

var (
	//go:embed standard/privacy.md
	standardPrivacy string
	//go:embed standard/terms.md
	standardTerms string

	standard = map[Page]string{Privacy: standardPrivacy, Terms: standardTerms}
)

// Text is a page's wording.
type Text struct {
	Markdown string `json:"markdown"`
	// Alone leaves out the section that the master writes from its settings.
	Alone bool `json:"alone,omitempty"`
	// Updated is when the operator set it, in Unix seconds, or 0 for the standard wording.
	Updated int64 `json:"updated"`
}

// Texts are one master's wordings.
type Texts struct {
	store store.Store
	now   func() time.Time
}

// New returns the wordings in s.
func New(s store.Store, now func() time.Time) *Texts { return &Texts{s, now} }

func (t *Texts) load(ctx context.Context, page Page) (store.Record[Text], error) {
	if standard[page] == "" {
		return store.Record[Text]{}, protocol.BadField("page", "must be %s or %s", Privacy, Terms)
	}
	return store.LoadOrAbsent[Text](ctx, t.store, store.PageText.Key(string(page)))
}

// Get returns the operator's wording of a page, or else the standard one.
func (t *Texts) Get(ctx context.Context, page Page) (Text, error) {
	record, err := t.load(ctx, page)
	if err != nil || record.Exists() {
		return record.Value, err
	}
	return Text{Markdown: standard[page]}, nil
}

// Set replaces a page's wording with a file's, and reports whether that changed it.
func (t *Texts) Set(ctx context.Context, actor audit.Actor, page Page, file []byte, alone bool) (changed bool, err error) {
	markdown, err := clean(file)
	if err != nil {
		return false, err
	}
	err = audit.Decide(ctx, t.store, t.now, actor, func(d *audit.Decision) error {
		record, err := t.load(ctx, page)
		changed = record.Value.Markdown != markdown || record.Value.Alone != alone
		if err != nil || !changed {
			return err
		}
		record.Value = Text{Markdown: markdown, Alone: alone, Updated: d.Now.Unix()}
		detail := fmt.Sprintf("%d bytes", len(markdown))
		if alone {
			detail += ", without the section from the settings"
		}
		d.Write(record.Put())
		d.Record("set-page", string(page), detail)
		return nil
	})
	return changed, err
}

// Reset brings a page's standard wording back, and reports whether it had another.
func (t *Texts) Reset(ctx context.Context, actor audit.Actor, page Page) (changed bool, err error) {
	err = audit.Decide(ctx, t.store, t.now, actor, func(d *audit.Decision) error {
		record, err := t.load(ctx, page)
		changed = record.Exists() || record.Damaged != ""
		if err != nil || !changed {
			return err
		}
		d.Write(record.Delete())
		d.Record("reset-page", string(page), "")
		return d.MarkRemoved(ctx, t.store, record.Key, "")
	})
	return changed, err
}
