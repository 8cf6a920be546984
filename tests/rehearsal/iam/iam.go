// Package iam decides whether a role's policies allow a call. It knows Allow,
// actions, resources and DynamoDB's leading keys. It refuses to read a policy
// that has anything else, so that it never passes what it doesn't understand.
package iam

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Request is one permission that a call needs.
type Request struct {
	Action, Resource string
	LeadingKeys      []string // the partition keys that a DynamoDB call names
}

func (r Request) String() string {
	return fmt.Sprintf("%s on %s %q", r.Action, r.Resource, r.LeadingKeys)
}

// Policy is the statements of one or more policy documents.
type Policy []statement

type statement struct {
	Sid       string
	Effect    string
	Action    oneOrMany
	Resource  oneOrMany
	Condition struct {
		AllLike  *onLeadingKeys `json:"ForAllValues:StringLike"`
		AllEqual *onLeadingKeys `json:"ForAllValues:StringEquals"`
		Null     *onLeadingKeys
	}
}

type onLeadingKeys struct {
	Values oneOrMany `json:"dynamodb:LeadingKeys"`
}

type oneOrMany []string

func (o *oneOrMany) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(o))
}

// Parse reads a policy document.
func Parse(document []byte) (Policy, error) {
	var parsed struct {
		Version   string
		Statement Policy
	}
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&parsed); err != nil {
		return nil, fmt.Errorf("the checker can't read this policy: %w", err)
	}
	if bytes.Contains(document, []byte("${")) {
		return nil, fmt.Errorf("the checker knows no policy variables: %s", document)
	}
	for _, s := range parsed.Statement {
		if s.Effect != "Allow" {
			return nil, fmt.Errorf("the checker knows only Allow, not %q", s.Effect)
		}
	}
	return parsed.Statement, nil
}

// Allows reports whether one statement allows the whole of r.
func (p Policy) Allows(r Request) bool {
	return slices.ContainsFunc(p, func(s statement) bool { return s.allows(r) })
}

func (s statement) allows(r Request) bool {
	c := s.Condition
	if c.Null != nil && !slices.Contains(c.Null.Values, fmt.Sprint(len(r.LeadingKeys) == 0)) {
		return false
	}
	// As in IAM, ForAllValues holds for a call that names no key, such as a scan.
	for _, key := range r.LeadingKeys {
		if c.AllLike != nil && !c.AllLike.Values.match(key) ||
			c.AllEqual != nil && !slices.Contains(c.AllEqual.Values, key) {
			return false
		}
	}
	return s.Resource.match(r.Resource) &&
		slices.ContainsFunc(s.Action, func(action string) bool {
			return Like(strings.ToLower(action), strings.ToLower(r.Action))
		})
}

func (o oneOrMany) match(text string) bool {
	return slices.ContainsFunc(o, func(pattern string) bool { return Like(pattern, text) })
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

// Like reports whether text matches a pattern with AWS's wildcards: * for any
// text, slashes included, and ? for one character.
func Like(pattern, text string) bool {
	if !strings.ContainsAny(pattern, "*?") {
		return pattern == text
	}
	matched, err := regexp.MatchString("(?s)^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", text)
	return matched && err == nil
}
