package admin

import (
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/web/html"
)

const nameRulesPath = home + "/name-rules"

func (h *handler) nameRulesSection() section {
	return section{
		label: "Name rules",
		pages: []page{newPage(h, nameRulesPath, "Name rules", "namerules.html", h.listNameRules,
			action{name: "add", run: h.addNameRules, confirm: h.confirmNameRules},
			action{name: "remove", run: h.removeNameRule, unchanged: h.nameRuleUnchanged})},
	}
}

type nameRulesPage struct {
	Rules     results[nameRuleRow]
	CountedAt int64 // see status.Totals
	// What a link from a server's or a publisher's page has put in the form.
	Words, Publisher string
}

type nameRuleRow struct {
	namerules.Rule
	Owner string // the name of the publisher that it is reserved for
	Hides int    // live servers
}

// State returns the fingerprint of the row's rule.
func (r nameRuleRow) State() string { return fingerprint(r.Rule) }

func (h *handler) listNameRules(req *request) (p nameRulesPage, err error) {
	query := req.raw.URL.Query()
	search, err := parseSearch(query)
	if err != nil {
		return p, err
	}
	set, err := h.servers.NameRules(req.ctx)
	if err != nil {
		return p, err
	}
	rules := set.Sorted()
	owners, err := h.ownersOf(req, rules)
	if err != nil {
		return p, err
	}
	totals, err := req.totals()
	var rows []nameRuleRow
	for _, rule := range rules {
		if owner := owners[rule.ReservedFor]; search.matches(rule.Words, rule.Reason, string(rule.ReservedFor), owner) {
			rows = append(rows, nameRuleRow{Rule: rule, Owner: owner, Hides: totals.ByRule[rule.Words]})
		}
	}
	slices.SortStableFunc(rows, func(a, b nameRuleRow) int { return b.Hides - a.Hides })
	return nameRulesPage{
		Rules: paginate(search, rows), CountedAt: totals.CountedAt, Words: query.Get("words"), Publisher: query.Get("publisher"),
	}, err
}

// ownersOf returns the names of the publishers that some of the rules reserve words for.
func (h *handler) ownersOf(req *request, rules []namerules.Rule) (map[protocol.PublisherID]string, error) {
	var ids []protocol.PublisherID
	for _, rule := range rules {
		if rule.ReservedFor != "" {
			ids = append(ids, rule.ReservedFor)
		}
	}
	publishers, err := h.registry.PublishersByID(req.ctx, ids)
	names := make(map[protocol.PublisherID]string, len(publishers))
	for _, p := range publishers {
		names[p.ID] = p.Name
	}
	return names, err
}

// typedRules returns the rules of the form, and a warning about any entries that it skipped.
func (h *handler) typedRules(req *request) (rules []namerules.Rule, warning string, err error) {
	list, err := namerules.ParseList(req.field("words"))
	if err != nil {
		return nil, "", err
	}
	owner, err := h.names.OptionalPublisher(req.ctx, req.field("publisher"))
	like := namerules.Rule{ReservedFor: owner, Reason: req.field("reason")}
	return list.Rules(like), list.Warning(), err
}

func (h *handler) confirmNameRules(req *request) (c confirmation, err error) {
	rules, warning, err := h.typedRules(req)
	if err != nil {
		return c, err
	}
	preview, err := h.servers.PreviewRules(req.ctx, rules)
	if err != nil {
		return c, err
	}
	if len(preview.New) == 0 {
		return c, protocol.Refuse(protocol.CodeConflict, "there is a rule for those words already")
	}
	c = confirmation{
		Title:       "Block " + namerules.Describe(preview.New) + "?",
		Consequence: "This would hide no live server.", Button: "Save", Warning: sentence(warning),
		Reversible: true, HideFields: true,
	}
	if owner := preview.New[0].ReservedFor; owner != "" {
		p, err := h.registry.Publisher(req.ctx, owner)
		if err != nil {
			return c, err
		}
		c.Title = fmt.Sprintf("Reserve %s for %s?", namerules.Describe(preview.New), p.Name)
	}
	if len(preview.Hides) > 0 {
		c.Consequence = "This would hide " + html.Count(len(preview.Hides), "live server") + ":"
	}
	for _, b := range preview.Hides {
		c.Items = append(c.Items,
			fmt.Sprintf(`%s, of %s: "%s" in its %s`, b.Server.Game.Name, b.PublisherName, b.Match.Words, b.Match.Field))
	}
	return c, nil
}

func (h *handler) addNameRules(req *request) (audit.Outcome, error) {
	rules, _, err := h.typedRules(req)
	if err != nil {
		return audit.Outcome{}, err
	}
	if len(rules) > 0 && rules[0].ReservedFor != "" {
		p, err := h.registry.Publisher(req.ctx, rules[0].ReservedFor)
		if err != nil {
			return audit.Outcome{}, err
		}
		req.actedOn = p.Name
	}
	return h.servers.AddRules(req.ctx, req.actor(), rules)
}

func (h *handler) nameRuleUnchanged(req *request) error {
	set, err := h.servers.NameRules(req.ctx)
	if err != nil {
		return err
	}
	if rule, found := set.Find(req.field("words")); found {
		return req.checkSeen("this rule", fingerprint(rule))
	}
	return nil
}

func (h *handler) removeNameRule(req *request) (audit.Outcome, error) {
	return h.servers.RemoveRules(req.ctx, req.actor(), []string{req.field("words")})
}
