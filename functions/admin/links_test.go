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
	f.Check(f.Players().Link(f.T.Context(), players.Player{ID: id, Name: name}, key))
	return key
}

func (f *fixture) wantPass(key protocol.PublicKey, code protocol.Code) {
	f.T.Helper()
	_, err := f.Players().Pass(f.T.Context(), key)
	f.Want(code, err)
}

func TestLinksAreFoundByNameIDOrKey(t *testing.T) {
	f := start(t)
	admin := f.signIn(alex)
	admin.Open(linksPath).Want(http.StatusOK, "No links")
	key := f.linked(80351110224678912, "nelly")
	f.linked(175928847299117063, markup)
	if page := admin.Open(linksPath).Want(http.StatusOK, markup); page.Rows() != 2 || strings.Contains(page.HTML, "<xss") {
		t.Errorf("got %s", page.HTML)
	}
	for _, text := range []string{"NELL", "80351110224678912", "803511102246", string(key.ID()), key.String()} {
		admin.Open(linksPath+"?q="+text).Want(http.StatusOK, "nelly", string(key.ID())).Lacks("175928847299117063")
	}
	admin.Open(linksPath+"?show=revoked").Want(http.StatusOK, "Nothing matches")
}

func TestAnAdminRevokesLiftsAndUnlinks(t *testing.T) {
	f := start(t)
	key := f.linked(80351110224678912, "nelly")
	admin := f.signIn(alex)
	admin.Open(linksPath).Submit("revoke", "reason=").Want(http.StatusBadRequest, "Reason is needed").
		Submit("revoke", "reason=Ban evasion").Want(http.StatusOK, "it gets no more passes")
	f.wantPass(key, protocol.CodeLinkRevoked)
	admin.Open(linksPath+"?show=revoked").Want(http.StatusOK, "nelly", "Ban evasion").Submit("lift").
		Want(http.StatusOK, "Lifted")
	question := admin.Open(linksPath).Submit("unlink").Want(http.StatusOK, "Unlink key "+string(key.ID()))
	f.wantPass(key, "")
	question.Submit("unlink").Want(http.StatusOK, "Unlinked", "No links").
		Submit("revoke", "discord_id=nelly", "reason=x").Want(http.StatusBadRequest, "all digits")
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
		_, err := f.Players().Revoke(t.Context(), alex, nelly, reason)
		f.Check(err)
	}
	stale := f.signIn(alex).Open(linksPath)
	revoke("Cheating")
	stale = stale.Submit("revoke", "reason=Rude").Want(http.StatusConflict, "This account has changed", "Cheating")
	revoke("Threats")
	stale.Submit("lift").Want(http.StatusConflict, "This account has changed", "Threats")
	f.wantPass(key, protocol.CodeLinkRevoked)
}

func TestAPlayerCannotKeepTheirRowStale(t *testing.T) {
	f := start(t)
	f.linked(80351110224678912, "nelly")
	page := f.signIn(alex).Open(linksPath)
	key := f.linked(80351110224678912, "renamed")
	page.Submit("revoke", "reason=Cheating").Want(http.StatusOK, "no more passes")
	f.wantPass(key, protocol.CodeLinkRevoked)
}

func TestNobodyIsAskedToUnlinkAKeyThatHasGone(t *testing.T) {
	f := start(t)
	key := f.linked(80351110224678912, "nelly")
	stale := f.signIn(alex).Open(linksPath)
	f.Check(f.Players().UnlinkOwn(t.Context(), 80351110224678912, key.ID()))
	stale.Submit("unlink").Want(http.StatusConflict, "no longer linked").Lacks("can't be undone")
}
