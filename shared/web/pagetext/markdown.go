package pagetext

import (
	"html/template"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/opence-serverless/master/shared/protocol"
)

// MaxBytes is the size of the largest text.
const MaxBytes = 64 << 10

// markdown has no parsers for HTML, so a tag is shown as it was typed. With
// them, goldmark would drop it, and "<your name>" would vanish from the page.
var markdown = goldmark.New(
	goldmark.WithParser(parser.NewParser(
		parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
		parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
		parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
		parser.WithAutoHeadingID(),
	)),
	goldmark.WithExtensions(extension.Linkify,
		extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignNone))),
)

func without[T comparable](parsers []util.PrioritizedValue, unwanted T) []util.PrioritizedValue {
	return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return p.Value == unwanted })
}

// parse returns the document, with the page's own title left as its only first-level heading.
func parse(source []byte) (document ast.Node, hasImage bool) {
	ids := parser.WithContext(parser.NewContext(parser.WithIDs(newHeadingIDs())))
	document = markdown.Parser().Parse(text.NewReader(source), ids)
	_ = ast.Walk(document, func(node ast.Node, _ bool) (ast.WalkStatus, error) { // the walker never fails
		switch node := node.(type) {
		case *ast.Heading:
			node.Level = max(node.Level, 2)
		case *ast.Image:
			hasImage = true
		}
		return ast.WalkContinue, nil
	})
	return document, hasImage
}

// HTML returns the text, rendered.
func (t Text) HTML() (template.HTML, error) {
	var html strings.Builder
	source := []byte(t.Markdown)
	document, _ := parse(source)
	err := markdown.Renderer().Render(&html, source, document)
	return template.HTML(html.String()), err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// IsControl reports whether r is a control character that a page's text may not have.
func IsControl(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

// clean returns a file's text as it is stored, or says why it can't be a page's.
func clean(file []byte) (string, error) {
	if len(file) > MaxBytes {
		return "", protocol.Refuse(protocol.CodeTooLarge, "the text is over %d KiB", MaxBytes>>10)
	}
	content := lineEnds.Replace(strings.TrimPrefix(string(file), "\ufeff"))
	if !utf8.ValidString(content) || strings.ContainsFunc(content, IsControl) {
		return "", protocol.Refuse(protocol.CodeSchema,
			"the text is not plain UTF-8: save it as a UTF-8 text or Markdown file")
	}
	content = strings.TrimSpace(content)
	if content == "" {
		return "", protocol.Refuse(protocol.CodeSchema, "the text is empty: reset-page brings the standard wording back")
	}
	if _, hasImage := parse([]byte(content)); hasImage {
		return "", protocol.Refuse(protocol.CodeSchema,
			"the text has an image, and the pages load nothing from other sites: link to it instead")
	}
	return content + "\n", nil
}
