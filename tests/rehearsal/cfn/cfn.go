// Package cfn reads CloudFormation templates, and gives their resources'
// properties the values that a deployment would.
package cfn

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Template is one stack's template.
type Template struct {
	Stack      string `json:"-"`
	Parameters map[string]struct{ Type, Default string }
	Resources  map[string]struct {
		Type, Condition string
		Properties      node
		Metadata        map[string]node
	}
	Outputs map[string]struct {
		Value  node
		Export struct{ Name string }
	}
}

// node is any part of a template, as encoding/json decodes it.
type node = any

// Parse reads a stack's template.
func Parse(stack string, text []byte) (*Template, error) {
	t := &Template{Stack: stack}
	if err := json.Unmarshal(text, t); err != nil {
		return nil, fmt.Errorf("the template of %s: %w", stack, err)
	}
	return t, nil
}

// Deployment is some stacks, in one account.
type Deployment struct {
	Templates       []*Template
	Account, Region string
	// Domain is the name that CloudFront gives a distribution.
	Domain string
	// Parameter returns the value of a plain SSM parameter.
	Parameter func(name string) (string, error)
}

// Resource is one resource of a deployment.
type Resource struct {
	ID string
	t  *Template
	d  *Deployment
}

// Resources returns every resource of a type, in order of stack and id.
func (d *Deployment) Resources(kind string) (found []Resource) {
	for _, t := range d.Templates {
		for _, id := range slices.Sorted(maps.Keys(t.Resources)) {
			if t.Resources[id].Type == kind {
				found = append(found, Resource{ID: id, t: t, d: d})
			}
		}
	}
	return found
}

// Metadata returns a text in the resource's metadata, or "".
func (r Resource) Metadata(key string) string {
	text, _ := r.t.Resources[r.ID].Metadata[key].(string)
	return text
}

// Properties returns a resource's properties, with every reference resolved.
func Properties[T any](r Resource) (T, error) { return decode[T](r, false) }

// AllProperties is Properties, but refuses a property that T has no field for.
func AllProperties[T any](r Resource) (T, error) { return decode[T](r, true) }

func decode[T any](r Resource, strict bool) (properties T, err error) {
	defined := r.t.Resources[r.ID]
	if defined.Condition != "" {
		return properties, fmt.Errorf("%s has a condition, which the rehearsal can't evaluate", r.ID)
	}
	resolved, err := resolver{r.t, r.d}.resolve(defined.Properties)
	if err != nil {
		return properties, fmt.Errorf("%s: %w", r.ID, err)
	}
	text, _ := json.Marshal(resolved) // it came from JSON
	decoder := json.NewDecoder(bytes.NewReader(text))
	if strict {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(&properties); err != nil {
		return properties, fmt.Errorf("%s has something that the rehearsal can't simulate: %w", r.ID, err)
	}
	return properties, nil
}

// Drop removes from a resource's properties each field of the given name, and
// each element of a list that is that text. It returns how many there were.
func (r Resource) Drop(text string) (dropped int) {
	var walk func(node) node
	walk = func(n node) node {
		switch n := n.(type) {
		case []node:
			kept := slices.DeleteFunc(n, func(element node) bool { return element == text })
			dropped += len(n) - len(kept)
			for i := range kept {
				kept[i] = walk(kept[i])
			}
			return kept
		case map[string]node:
			dropped += len(n)
			maps.DeleteFunc(n, func(key string, _ node) bool { return key == text })
			dropped -= len(n)
			for key := range n {
				n[key] = walk(n[key])
			}
		}
		return n
	}
	walk(r.t.Resources[r.ID].Properties)
	return dropped
}
