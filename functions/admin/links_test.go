package admin

import (
	"net/http"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
)

func (f *fixture) linked(id protocol.DiscordID, name string) protocol.PublicKey {
	f.T.Helper()
	key := protocol.GenerateKey().Public()
	f.Check(f.Links().Link(f.T.Context(), players.Player{ID: id, Name: name}, key))
	return key
}

func (f *fixture) wantPass(key protocol.PublicKey, code protocol.Code) {
	f.T.Helper()
	_, err := f.Links().Pass(f.T.Context(), key)
	f.Want(code, err)
}

func TestLinksAreFoundByNameIDOrKey(t *testing.T) {
	f := start(t)
	admin := f.signIn(alex)
	admin.open(linksPath).want(http.StatusOK, "No links")
	key := f.linked(80351110224678912, "nelly")
	f.linked(175928847299117063, markup)
	if page := admin.open(linksPath).want(http.StatusOK, markup); page.rows() != 2 || strings.Contains(page.html, "<xss") {
		t.Errorf("got %s", page.html)
	}
	for _, text := range []string{"NELL", "80351110224678912", "803511102246", string(key.ID()), key.String()} {
		admin.open(linksPath+"?q="+text).want(http.StatusOK, "nelly", string(key.ID())).lacks("175928847299117063")
	}
	admin.open(linksPath+"?show=revoked").want(http.StatusOK, "Nothing matches")
}

func TestAnAdminRevokesLiftsAndUnlinks(t *testing.T) {
	f := start(t)
	key := f.linked(80351110224678912, "nelly")
	admin := f.signIn(alex)
	admin.open(linksPath).submit("revoke", "reason=").want(http.StatusBadRequest, "Reason is needed").
		submit("revoke", "reason=Ban evasion").want(http.StatusOK, "it gets no more passes")
	f.wantPass(key, protocol.CodeLinkRevoked)
	page := admin.open(linksPath+"?show=revoked").want(http.StatusOK, "nelly", "Ban evasion").submit("lift").want(http.StatusOK, "Lifted")
	question := page.submit("unlink").want(http.StatusOK, "Unlink key "+string(key.ID()))
	f.wantPass(key, "")
	question.submit("unlink").want(http.StatusOK, "Unlinked", "No links").
		submit("revoke", "discord_id=nelly", "reason=x").want(http.StatusBadRequest, "all digits")
	f.wantPass(key, protocol.CodeNotLinked)
	if entry := f.lastEntry(); entry.Action != "unlink" || entry.Actor.Name != alex.Name {
		t.Errorf("got %+v", entry)
	}
}

func TestAStaleRowOverrulesNoNewerRevocation(t *testing.T) {
	const nelly = 80351110224678912
	f := start(t)
	key := f.linked(nelly, "nelly")
	revoke := func(reason string) {
		_, err := f.Links().Revoke(t.Context(), alex, nelly, reason)
		f.Check(err)
	}
	stale := f.signIn(alex).open(linksPath)
	revoke("Cheating")
	stale = stale.submit("revoke", "reason=Rude").want(http.StatusConflict, "This account has changed", "Cheating")
	revoke("Threats")
	stale.submit("lift").want(http.StatusConflict, "This account has changed", "Threats")
	f.wantPass(key, protocol.CodeLinkRevoked)
}

func TestAPlayerCannotKeepTheirRowStale(t *testing.T) {
	f := start(t)
	f.linked(80351110224678912, "nelly")
	page := f.signIn(alex).open(linksPath)
	key := f.linked(80351110224678912, "renamed")
	page.submit("revoke", "reason=Cheating").want(http.StatusOK, "no more passes")
	f.wantPass(key, protocol.CodeLinkRevoked)
}

func TestNobodyIsAskedToUnlinkAKeyThatHasGone(t *testing.T) {
	f := start(t)
	key := f.linked(80351110224678912, "nelly")
	stale := f.signIn(alex).open(linksPath)
	f.Check(f.Links().Release(t.Context(), 80351110224678912, key.ID()))
	stale.submit("unlink").want(http.StatusConflict, "no longer linked").lacks("can't be undone")
}
