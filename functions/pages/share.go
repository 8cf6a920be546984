package pages

// This file has what other sites may show: a server's badge, a small list, and the snippets that add them.

import (
	"bytes"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

type snippet struct{ Label, Text string }

// snippetsOf returns no text that an operator wrote, since it is pasted into other people's pages.
func snippetsOf(s server, masterURL string) []snippet {
	page := masterURL + "/servers/" + string(s.ID)
	frame := func(key, value string) string {
		return fmt.Sprintf(`<iframe src="%s" title="OpenCE servers" width="360" height="420" loading="lazy"></iframe>`,
			template.HTMLEscapeString(masterURL+"/embed?"+url.Values{key: {value}}.Encode()))
	}
	snippets := []snippet{
		{"The badge, in HTML", fmt.Sprintf(`<a href="%[1]s"><img src="%[1]s/badge.svg" alt="Server status"></a>`,
			template.HTMLEscapeString(page))},
		{"The badge, in Markdown", fmt.Sprintf("[![Server status](%[1]s/badge.svg)](%[1]s)", page)},
		{"A live list of this publisher's servers", frame("publisher", string(s.Publisher.ID))},
	}
	if s.Region != "" {
		label := "A live list of the servers in " + strings.ToUpper(s.Region)
		snippets = append(snippets, snippet{label, frame("region", s.Region)})
	}
	return snippets
}

// badge is a server's name, and what it is doing.
type badge struct {
	Name, State badgeText
	Online      bool
}

func (b badge) Width() int { return b.Name.BoxWidth() + b.State.BoxWidth() }

type badgeText string

// Width estimates the text's width in pixels. The badge stretches it to fit, whatever the reader's font.
func (t badgeText) Width() (width int) {
	for _, letter := range t {
		switch {
		case strings.ContainsRune(" !'(),./:;I[]fijlrt|·", letter):
			width += 4
		case strings.ContainsRune("%@MWmw", letter):
			width += 10
		default:
			width += 7
		}
	}
	return width
}

// BoxWidth adds the padding that badge.svg leaves on both sides.
func (t badgeText) BoxWidth() int { return t.Width() + 16 }

func (h *handler) badge() pageFunc {
	picture := template.Must(template.ParseFS(templates, "templates/badge.svg"))
	return h.perSnapshot(func(r *http.Request, snapshot *list.Snapshot) (*api.Body, error) {
		id := protocol.ServerID(r.PathValue("id"))
		if !id.Valid() {
			return nil, html.ErrNotFound
		}
		// A server that the master has forgotten still gets a picture, or its owner's site would show a broken one.
		b := badge{Name: "OpenCE server", State: "offline"}
		s, err := h.findServer(r.Context(), snapshot, id)
		if err == nil {
			b.Name = badgeText(s.Name)
		} else if protocol.CodeOf(err) != protocol.CodeNotFound {
			return nil, err
		}
		if g := s.Game; g != nil {
			state := fmt.Sprintf("%d/%d · %s", g.Players, g.MaxPlayers, g.Map)
			b.Online, b.State = true, badgeText(strings.TrimSuffix(state, " · "))
		}
		var svg bytes.Buffer
		err = picture.Execute(&svg, b)
		return api.NewBody("image/svg+xml", svg.Bytes()), err
	})
}

// framable lets other sites frame a page, and its errors too, so that whoever adds it can read them.
func framable(next api.Handler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		html.AllowFraming(w)
		return next(w, r)
	}
}

type embedPage struct {
	Table table
	Link  string
}

// embed is the small list. It takes the filters of the JSON list, and shows the busiest servers.
func (h *handler) embed() pageFunc {
	view := html.Parse[embedPage](h.mux, templates, "templates/embed.html", "templates/table.html")
	return h.perSnapshot(func(r *http.Request, snapshot *list.Snapshot) (*api.Body, error) {
		filter, err := list.ParseFilter(r.URL.Query())
		if err != nil {
			return nil, err
		}
		q := query{Filter: filter, SearchText: filter.Search}
		filter.Search = "" // it searches as the page that it links to does
		var entries []protocol.Entry
		for i := range snapshot.Entries {
			e := &snapshot.Entries[i]
			if filter.Selects(e) && (q.Search == "" || q.finds(newLiveGame(e).searchText)) {
				entries = append(entries, *e)
			}
		}
		path := "/"
		if filter.Publisher != "" {
			path = "/publishers/" + string(filter.Publisher)
		}
		t := h.newTable(snapshot, entries, query{Page: 1}, path)
		return view.Public(html.Page{Title: "Live servers"}, embedPage{Table: t, Link: q.link(t.Path)})
	})
}
