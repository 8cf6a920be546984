package sessions

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// A link is the master's URL, LoginPath, and its token under the query key TokenField.
const (
	LoginPath  = "/admin/login"
	TokenField = "token"
)

// ErrBadLink means that a token is not that of an unused link.
var ErrBadLink = errors.New("this sign-in link has been used, has expired, or was not copied whole")

type link struct {
	Person audit.Actor `json:"person"`
	Issued int64       `json:"issued"`
}

// NewLink returns a sign-in link for a person whom the caller knows to be an
// admin. masterURL is the master's, as that person's browser reaches it.
func (s *Sessions) NewLink(ctx context.Context, person audit.Actor, masterURL string) (string, error) {
	if !SafeForLinks(masterURL) {
		return "", protocol.Refuse(protocol.CodeTLSRequired,
			"the admin pages need HTTPS or loopback, and %q is neither: see MASTER_PUBLIC_URL", masterURL)
	}
	if person.Name == "" || person.Via == audit.Discord && person.DiscordID == "" {
		return "", errors.New("a sign-in link needs its person's name, and from Discord their id")
	}
	now, token := s.now(), newToken()
	record := store.Absent[link](store.SignIn.Key(token.hash()))
	record.Value = link{Person: person, Issued: now.Unix()}
	err := store.Retry(ctx, func() error { return store.Apply(ctx, s.store, record.PutUntil(now.Add(LinkLife).Unix())) })
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(masterURL, "/") + LoginPath + "?" + TokenField + "=" + string(token), nil
}

// SafeForLinks reports whether a link under masterURL would keep its token from the network.
func SafeForLinks(masterURL string) bool {
	return config.SecureURL(masterURL) && !strings.ContainsAny(masterURL, "?#")
}

// LinkOwner returns whose link a token is, or ErrBadLink. The link stays unused.
func (s *Sessions) LinkOwner(ctx context.Context, token Token) (audit.Actor, error) {
	record, err := s.loadLink(ctx, token)
	return record.Value.Person, err
}

func (s *Sessions) loadLink(ctx context.Context, token Token) (record store.Record[link], err error) {
	if token.Valid() {
		record, err = store.Load[link](ctx, s.store, store.SignIn.Key(token.hash()))
	}
	if err == nil && !record.Exists() {
		err = ErrBadLink
	}
	return record, err
}

// Browser is what a browser sends with a link's token.
type Browser struct {
	PageID  string // a random secret of the page whose button was pressed
	Session Token  // the session that it has already, if any
}

// repeatWindow is how long a browser that has used a link may send it again.
const repeatWindow = time.Minute

// SignIn uses up a link's token, ends the session that the browser had, and returns a new session's token, or
// ErrBadLink. A browser drops the answer to the first click of a double click. So the new token is made from
// the link and the page, and the second click gets the same one.
func (s *Sessions) SignIn(ctx context.Context, linkToken Token, browser Browser) (Token, error) {
	mac := hmac.New(sha256.New, []byte(linkToken))
	mac.Write([]byte(cmp.Or(browser.PageID, rand.Text())))
	token := Token(hex.EncodeToString(mac.Sum(nil)))

	err := s.begin(ctx, linkToken, token, browser.Session)
	if errors.Is(err, ErrBadLink) && linkToken.Valid() && browser.PageID != "" {
		first, loadErr := store.Load[Session](ctx, s.store, store.Session.Key(token.hash()))
		if loadErr != nil || first.Exists() && s.now().Sub(time.Unix(first.Value.Started, 0)).Abs() < repeatWindow {
			err = loadErr
		}
	}
	if err != nil {
		return "", err
	}
	return token, nil
}

// begin exchanges a link for the session with the given token, in place of the previous one.
func (s *Sessions) begin(ctx context.Context, linkToken, token, previous Token) error {
	issued, err := s.loadLink(ctx, linkToken)
	if err != nil {
		return err
	}
	record := store.Absent[Session](store.Session.Key(token.hash()))
	session := &record.Value
	*session = Session{ID: ID(record.Sort[:idLength]), Person: issued.Value.Person, RoleConfirmed: issued.Value.Issued}
	return audit.Decide(ctx, s.store, s.now, session.Actor(), func(d *audit.Decision) error {
		unused, err := s.loadLink(ctx, linkToken)
		if err != nil {
			return err
		}
		detail := "with a link from " + string(session.Person.Via)
		if previous.Valid() && previous != token {
			old, err := store.Load[Session](ctx, s.store, store.Session.Key(previous.hash()))
			if err != nil {
				return err
			}
			if old.Exists() {
				d.Write(old.Delete())
				detail += ", which ends session " + string(old.Value.ID)
			}
		}
		session.Started, session.Expires = d.Now.Unix(), d.Now.Add(Life).Unix()
		d.Write(unused.Delete(), record.PutUntil(session.Expires))
		d.Record("sign in", string(session.ID), detail)
		return nil
	})
}

// deleteUnusedLinks deletes the links that have not been used.
func (s *Sessions) deleteUnusedLinks(ctx context.Context, actor audit.Actor) error {
	unused, err := s.store.Range(ctx, store.Query{Kind: store.SignIn})
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(unused, store.MaxWrites-1) {
		keys := make([]store.Key, len(batch))
		for i, it := range batch {
			keys[i] = it.Key
		}
		err := audit.Decide(ctx, s.store, s.now, actor, func(d *audit.Decision) error {
			items, err := s.store.Get(ctx, keys...)
			for _, it := range items {
				d.Write(it.Delete())
			}
			d.Record("void links", "sign-in links", fmt.Sprintf("%d unused", len(items)))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
