package htmltest

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/PuerkitoBio/goquery"
)

// Page is an answer that a Browser got. Its checks end the test if they fail.
type Page struct {
	*http.Response
	Browser *Browser
	HTML    string
}

// Form is a form that is posted, as it stands before anybody types.
type Form struct {
	URL      *url.URL
	Fields   url.Values // the inputs that have a value
	Controls []string   // the names of all its inputs, menus and buttons
}

// Find returns the elements that match a CSS selector.
func (p Page) Find(selector string) *goquery.Selection {
	document, err := goquery.NewDocumentFromReader(strings.NewReader(p.HTML))
	p.Browser.check(err)
	return document.Find(selector)
}

// Text returns what a reader sees, on one line and with single spaces.
func (p Page) Text() string {
	var text strings.Builder
	var write func(int, *goquery.Selection)
	write = func(_ int, node *goquery.Selection) {
		switch goquery.NodeName(node) {
		case "#text":
			text.WriteString(node.Text())
		case "a", "b", "bdi", "code", "strong": // these can stand within a word
			node.Contents().Each(write)
		default:
			text.WriteByte(' ')
			node.Contents().Each(write)
			text.WriteByte(' ')
		}
	}
	p.Find("html").Each(write)
	return strings.Join(strings.Fields(text.String()), " ")
}

func (p Page) fail(format string, args ...any) {
	p.Browser.t.Helper()
	message := fmt.Sprintf("%s %s:\n%s", p.Request.URL.RequestURI(), fmt.Sprintf(format, args...), p.Text())
	if p.Browser.Log != nil {
		message += "\n" + p.Browser.Log.String()
	}
	p.Browser.t.Fatal(message)
}

// Want checks the status, and that the page shows each text.
func (p Page) Want(status int, texts ...string) Page {
	p.Browser.t.Helper()
	if p.StatusCode != status {
		p.fail("has status %d, want %d", p.StatusCode, status)
	}
	hasBody := p.Request.Method != http.MethodHead && p.Header.Get("Location") == ""
	if hasBody && p.Find("main").Length() == 0 {
		p.fail("is not a page in the master's layout")
	}
	shown := p.Text()
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			p.fail("lacks %q", text)
		}
	}
	return p
}

// Lacks checks that the page shows none of the texts.
func (p Page) Lacks(texts ...string) Page {
	p.Browser.t.Helper()
	shown := p.Text()
	for _, text := range texts {
		if strings.Contains(shown, text) {
			p.fail("has %q", text)
		}
	}
	return p
}

// Rows returns the number of rows in the bodies of the page's tables.
func (p Page) Rows() int { return p.Find("tbody tr").Length() }

// Resolve returns the URL that a reference on the page leads to.
func (p Page) Resolve(reference string) *url.URL {
	target, err := p.Request.URL.Parse(reference)
	p.Browser.check(err)
	return target
}

// Href returns the URL of the first link that matches a CSS selector.
func (p Page) Href(selector string) string {
	p.Browser.t.Helper()
	href, found := p.Find(selector).Attr("href")
	if !found {
		p.fail("has no link %s", selector)
	}
	return p.Resolve(href).String()
}

// Click opens the first link that matches a CSS selector.
func (p Page) Click(selector string) Page {
	p.Browser.t.Helper()
	return p.Browser.Send(http.MethodGet, p.Href(selector), nil)
}

// Follow opens the first link whose text is label.
func (p Page) Follow(label string) Page {
	p.Browser.t.Helper()
	for _, link := range p.Find("a[href]").EachIter() {
		if link.Text() == label {
			return p.Browser.Send(http.MethodGet, p.Resolve(link.AttrOr("href", "")).String(), nil)
		}
	}
	p.fail("has no link %q", label)
	return p
}

// Forms returns the page's forms that are posted.
func (p Page) Forms() []Form {
	return goquery.Map(p.Find("form[method=post]"), func(_ int, element *goquery.Selection) Form {
		form := Form{URL: p.Resolve(element.AttrOr("action", "")), Fields: url.Values{}}
		for _, control := range element.Find("[name]").EachIter() {
			name := control.AttrOr("name", "")
			form.Controls = append(form.Controls, name)
			if control.Is("input[value]") {
				form.Fields.Set(name, control.AttrOr("value", ""))
			}
		}
		return form
	})
}

// Form returns the first form whose URL ends in a slash and action.
func (p Page) Form(action string) Form {
	p.Browser.t.Helper()
	for _, form := range p.Forms() {
		if strings.HasSuffix(form.URL.Path, "/"+action) {
			return form
		}
	}
	p.fail("has no form for %s", action)
	return Form{}
}

// Submit posts the form for action, with each "name=value" typed into it.
func (p Page) Submit(action string, typed ...string) Page {
	p.Browser.t.Helper()
	form := p.Form(action)
	for _, pair := range typed {
		name, value, _ := strings.Cut(pair, "=")
		form.Fields.Set(name, value)
	}
	return p.Browser.Send(http.MethodPost, form.URL.String(), form.Fields)
}
